package dev.reelhouse.gateway.entries;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc.CatalogServiceBlockingStub;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Scope;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.Iterator;
import java.util.Optional;
import java.util.function.Function;
import org.springframework.stereotype.Component;

/** Resolves entries at the catalog, where one outside the caller's scope is not found. */
@Component
public final class Entries {
  private final CatalogServiceBlockingStub catalog;

  /** By id. A name is not cached, because nothing would tell of a rename on another replica. */
  private final Cache<EntryRef, DatasetHandle> handles =
      Caffeine.newBuilder().maximumSize(100_000).expireAfterWrite(Duration.ofMinutes(1)).build();

  /** The names that go with storage ids. A delete or a rename shows once these have expired. */
  private final Cache<Long, String> ownerNames =
      Caffeine.newBuilder().maximumSize(100_000).expireAfterWrite(Duration.ofSeconds(5)).build();

  Entries(InternalChannels channels) {
    catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
  }

  /** The id of the entry, of any kind, that the current call names in a header or in its body. */
  public EntryId id(EntryId inBody) {
    EntryRef ref = EntryHeaders.ref(inBody);
    return ref.hasId() ? ref.getId() : resolve(ref).getDetails().getId();
  }

  /** The id of the entry, of any kind, that the current call names in a header. */
  public EntryId id() {
    return id(EntryId.getDefaultInstance());
  }

  /** Asks the catalog for an entry of any kind. */
  public ResolvedEntry resolve(EntryRef ref) {
    return catalog.resolveEntry(ref);
  }

  /** Throws unless the dataset exists and the caller may read it. Mostly needs no call. */
  public void checkReadable(long storageId) {
    if (!Scope.current().covers(ownerName(storageId))) {
      throw ReelhouseException.notFound("The dataset has been deleted");
    }
    AuditLog.read(storageId, () -> ownerName(storageId));
  }

  /** The name by which tokens reach a dataset. The caller's own need not cover it. */
  public String ownerName(long storageId) {
    EntryRef ref = EntryRef.newBuilder().setStorageId(storageId).build();
    return ownerNames.get(storageId, _ -> resolve(ref).getOwnerName());
  }

  /** The name of the dataset with this storage id, if it exists and the caller may see it. */
  public Optional<String> findName(long storageId) {
    try {
      return Optional.of(
          resolve(EntryRef.newBuilder().setStorageId(storageId).build()).getDetails().getName());
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.NOT_FOUND) {
        throw e;
      }
      return Optional.empty();
    }
  }

  /** Lets a delete or a rename show at once on the replica that made it. */
  public void forgetNames() {
    ownerNames.invalidateAll();
  }

  /** Asks the catalog for a dataset. */
  public ResolvedEntry resolveDataset(EntryRef ref) {
    ResolvedEntry entry = resolve(ref);
    if (!entry.hasHandle()) {
      throw ReelhouseException.notFound("'" + entry.getDetails().getName() + "' is not a dataset");
    }
    AuditLog.read(Handles.storageId(entry.getHandle()), entry::getOwnerName);
    return entry;
  }

  /** Calls the registry about the dataset that the current call names in a header. */
  public <T> T withDataset(Function<DatasetHandle, T> call) {
    return withDataset(EntryHeaders.ref(), call);
  }

  /** Calls the registry about a dataset; a second time if its id has come to mean another one. */
  public <T> T withDataset(EntryRef ref, Function<DatasetHandle, T> call) {
    DatasetHandle cached = Scope.current().isLimited() ? null : handles.getIfPresent(ref);
    if (cached == null) {
      return call.apply(freshHandle(ref));
    }
    try {
      long storageId = Handles.storageId(cached);
      AuditLog.read(storageId, () -> ownerName(storageId));
      return call.apply(cached);
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.NOT_FOUND) {
        throw e;
      }
      handles.invalidate(ref);
      DatasetHandle current = freshHandle(ref);
      if (current.equals(cached)) {
        throw e;
      }
      return call.apply(current);
    }
  }

  /** Passes on the registry's stream about the dataset that the current call names in a header. */
  public <R> void streamFromDataset(Function<DatasetHandle, Iterator<R>> call, Replies<R> replies) {
    withDataset(
            handle -> {
              Iterator<R> stream = call.apply(handle);
              // Waits for the first reply, so that a retry repeats nothing.
              boolean _ = stream.hasNext();
              return stream;
            })
        .forEachRemaining(replies::send);
  }

  private DatasetHandle freshHandle(EntryRef ref) {
    DatasetHandle handle = resolveDataset(ref).getHandle();
    if (ref.hasId()) {
      handles.put(ref, handle);
    }
    return handle;
  }
}
