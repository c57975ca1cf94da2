package dev.reelhouse.registry.erase;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import com.google.common.hash.Hashing;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.datasets.HistoryEdits;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.registry.search.IndexPurge;
import dev.reelhouse.registry.space.Uploads;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.rrd.RrdFilter;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.tasks.Lease;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Deletes and rewrites the uploads and copies of erased sources. It may be repeated at any point.
 */
@Component
final class FileEraser {
  private final FilePlanner planner;
  private final SourceRows sources;
  private final HistoryEdits history;
  private final LayerRows layers;
  private final IndexPurge indexes;
  private final Uploads uploads;
  private final ManagedObjects objects;
  private final Packs packs;
  private final Storage storage;
  private final JdbcClient jdbc;
  private final TransactionTemplate transactions;

  FileEraser(
      FilePlanner planner,
      SourceRows sources,
      HistoryEdits history,
      LayerRows layers,
      IndexPurge indexes,
      Uploads uploads,
      ManagedObjects objects,
      Packs packs,
      Storage storage,
      JdbcClient jdbc,
      TransactionTemplate transactions) {
    this.planner = planner;
    this.sources = sources;
    this.history = history;
    this.layers = layers;
    this.indexes = indexes;
    this.uploads = uploads;
    this.objects = objects;
    this.packs = packs;
    this.storage = storage;
    this.jdbc = jdbc;
    this.transactions = transactions;
  }

  void erase(Set<ErasedSource> erased, Lease lease) {
    FilePlanner.Plan plan = planner.plan(erased, Set.of());
    if (!plan.copyRewrites.isEmpty()) {
      // Copies go first, since they are found through the URL of their upload.
      plan.copyRewrites.forEach(copy -> rewrite(copy, lease));
      plan = planner.plan(erased, Set.of());
    }
    List<Location> obsolete = new ArrayList<>(plan.deletions);
    for (FilePlanner.Rewrite upload : plan.uploadRewrites) {
      if (rewrite(upload, lease)) {
        obsolete.add(upload.file());
      }
    }
    // Without its manifest, a later attempt would not find the files of a folder.
    delete(obsolete.stream().filter(file -> !FilePlanner.isManifest(file)).toList());
    delete(obsolete.stream().filter(FilePlanner::isManifest).toList());
  }

  private void delete(List<Location> files) {
    if (!files.isEmpty() && !uploads.deleteUnlessRead(files)) {
      throw new ReelhouseException(ErrorCode.BUSY, "An upload was registered during its erasure");
    }
  }

  /** Returns false, and changes nothing, if the file has none of the recordings. */
  private boolean rewrite(FilePlanner.Rewrite work, Lease lease) {
    Path staged = objects.stage();
    try {
      StoredObject old = storage.stat(work.file());
      try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(staged), 1 << 16)) {
        if (!RrdFilter.copyWithout(storage, old, work.recordingIds(), out, lease::check)) {
          return false;
        }
      }
      IndexedFile scanned = planner.open(new Location.File(staged)).scan(lease::check);
      long objectId = sources.isUpload(work.file().toString()) ? 0 : RandomIds.next();
      StoredObject stored =
          objectId == 0
              ? putUpload(work, scanned, staged)
              : objects.put(ManagedObject.of(objectId, "recordings", "rrd"), staged);
      IndexedFile file =
          new IndexedFile(
              stored,
              scanned.stores(),
              scanned.indexedBytes(),
              scanned.fingerprint(),
              false,
              false);
      moveLayers(work, file, objectId, lease);
      return true;
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    } finally {
      ManagedObjects.discard(staged);
    }
  }

  /** It stays an upload, as it may be the only copy of recordings that no dataset has. */
  private StoredObject putUpload(FilePlanner.Rewrite work, IndexedFile content, Path staged) {
    // An attempt that follows a crash arrives at the same name, and so leaves no second file.
    String identity = work.file() + " " + content.indexedBytes() + " " + work.recordingIds();
    String name = Hashing.sha256().hashString(identity, UTF_8).toString().substring(0, 32);
    String folder =
        sources
            .toStored(work.file().toString())
            .replaceFirst("^(uploads/(limited/[^/]+/)?).*", "$1");
    Location target = Location.parse(sources.toUrl(folder + "rewritten/" + name + ".rrd"));
    try {
      return storage.put(target, staged);
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.ALREADY_EXISTS) {
        throw e;
      }
      return storage.stat(target);
    }
  }

  private void moveLayers(FilePlanner.Rewrite work, IndexedFile file, long objectId, Lease lease) {
    ListMultimap<String, IndexedStore> stores =
        Multimaps.index(file.stores(), store -> store.id().getRecordingId());
    List<Layer> old = new ArrayList<>();
    List<Layer> moved = new ArrayList<>();
    // Layers share a new pack only if they shared one before, so unrelated datasets never do.
    for (Collection<Layer> group :
        Multimaps.index(work.readers(), layer -> layer.span().packId()).asMap().values()) {
      try (NewLayers made = new NewLayers(packs)) {
        for (Layer layer : group) {
          Layer next =
              made.add(
                      file,
                      storeOf(layer, stores),
                      layer.segmentId(),
                      layer.name(),
                      layer.protocolLevel(),
                      objectId)
                  .registeredAt(layer.registeredAtNanos());
          old.add(layer);
          moved.add(
              layer.copyOf() instanceof RegisteredFile from ? next.convertedFrom(from) : next);
        }
        made.finish();
      }
    }
    transactions.executeWithoutResult(
        _ -> {
          indexes.markOutdated(history.replace(old, moved, () -> keepDigests(old, moved)));
          for (Layer copy : work.copies()) {
            stores.get(requireNonNull(copy.source().sharedAs())).stream()
                .findFirst()
                .ifPresent(store -> layers.setOriginal(copy.id(), file.locate(store)));
          }
          lease.fence();
        });
  }

  private static IndexedStore storeOf(Layer layer, ListMultimap<String, IndexedStore> stores) {
    return stores.get(requireNonNull(layer.file().sharedAs())).stream()
        .filter(store -> store.index().chunkCount() == layer.chunks())
        .findFirst()
        .orElseThrow(
            () ->
                ReelhouseException.damaged(
                    "%s: the file no longer has the chunks that were registered. Erase that segment too: %s"
                        .formatted(layer.describe(), layer.file().url())));
  }

  /** The chunks keep their bytes and their order. Other derived data may go by their offsets. */
  private void keepDigests(List<Layer> old, List<Layer> moved) {
    jdbc.sql(
            """
            UPDATE registry.layer_digests SET layer_id = new_id
            FROM unnest(?::bigint[], ?::bigint[]) AS moved (old_id, new_id) WHERE layer_id = old_id
            """)
        .param(old.stream().mapToLong(Layer::id).toArray())
        .param(moved.stream().mapToLong(Layer::id).toArray())
        .update();
  }
}
