package dev.reelhouse.registry.search;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.proto.collections.CreateIndexTask;
import dev.reelhouse.proto.collections.IndexContents;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.registry.collections.CollectionStore;
import dev.reelhouse.registry.collections.CollectionTasks;
import dev.reelhouse.registry.collections.CollectionVersions;
import dev.reelhouse.registry.collections.CollectionVersions.Version;
import dev.reelhouse.registry.collections.Databases;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.tasks.Lease;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Makes an index. It appears complete or not at all, and one that it replaces serves until then.
 */
@Component
final class IndexCreator {
  private final CollectionStore collections;
  private final CollectionVersions versions;
  private final CollectionTasks tasks;
  private final SearchIndexes indexes;
  private final IndexBuilder builder;
  private final IndexParts parts;
  private final Snapshots snapshots;
  private final TransactionTemplate transactions;

  IndexCreator(
      CollectionStore collections,
      CollectionVersions versions,
      CollectionTasks tasks,
      SearchIndexes indexes,
      IndexBuilder builder,
      IndexParts parts,
      Snapshots snapshots,
      TransactionTemplate transactions) {
    this.collections = collections;
    this.versions = versions;
    this.tasks = tasks;
    this.indexes = indexes;
    this.builder = builder;
    this.parts = parts;
    this.snapshots = snapshots;
    this.transactions = transactions;
  }

  /** The index that a request would make now. Fails if the request does not suit the dataset. */
  IndexSpec plan(DatasetRef dataset, CreateIndexTask request) {
    return plan(
        request,
        snapshots.current(dataset),
        indexes.find(dataset, request.getConfig().getColumn()));
  }

  private static IndexSpec plan(
      CreateIndexTask request, Snapshot snapshot, Optional<StoredCollection> old) {
    request.getSegmentIdsList().forEach(snapshot::segment);
    IndexSpec asked =
        IndexSpec.of(request.getConfig(), snapshot).onSegments(request.getSegmentIdsList());
    return old.map(index -> combine(IndexSpec.of(index), asked, request.getOnDuplicate()))
        .orElse(asked);
  }

  /** Runs again to finish, if it has forked. */
  void create(CreateIndexTask request, long heapBytes, Lease lease) {
    DatasetRef dataset = DatasetRef.withoutEntry(lease.storageId());
    Snapshot snapshot = snapshots.current(dataset);
    Optional<StoredCollection> old = indexes.find(dataset, request.getConfig().getColumn());
    IndexSpec spec = plan(request, snapshot, old);
    if (old.isPresent()
        && request.getOnDuplicate() == IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_SKIP
        && spec.definition().toByteString().equals(old.get().definition())) {
      indexes.follow(old.get());
      return;
    }
    Optional<Version> start = parts.forkOrJoin(spec, snapshot, heapBytes, lease);
    if (start.isEmpty()) {
      return;
    }
    Version first = builder.follow(spec, start.get(), snapshot, BuildContext.of(heapBytes, lease));
    checkNotEmpty(spec, IndexBuilder.contents(first));
    // Otherwise the first search would wait for the layers that came during the build.
    Snapshot newest = snapshots.current(dataset);
    Version caughtUp = builder.follow(spec, first, newest, BuildContext.of(heapBytes, lease));
    CollectionDetails details =
        CollectionDetails.newBuilder()
            .setId(UUID.randomUUID().toString())
            .setDatabase(Databases.RECORDINGS)
            .setName(spec.column().getName())
            .setOptions(spec.options())
            .setDatasetStorageId(dataset.storageId())
            .build();
    transactions.executeWithoutResult(
        _ -> {
          old.ifPresent(indexes::delete);
          StoredCollection index =
              collections
                  .insert(details, spec.definition().toByteString())
                  .orElseThrow(() -> exists(spec));
          tasks.submitDue(versions.commit(index, newest.revision(), caughtUp));
          lease.succeed(ByteString.EMPTY);
        });
  }

  /** What the column's index is to be, given the one that it has and the one that is asked for. */
  private static IndexSpec combine(
      IndexSpec old, IndexSpec asked, IfDuplicateBehavior onDuplicate) {
    List<String> had = old.definition().getSegmentIdsList();
    List<String> wanted = asked.definition().getSegmentIdsList();
    boolean alike = old.config().equals(asked.config());
    boolean all = had.isEmpty() || wanted.isEmpty();
    if (alike && !all && Collections.disjoint(Set.copyOf(had), wanted)) {
      return old.onSegments(Stream.concat(had.stream(), wanted.stream()).toList());
    }
    List<String> both =
        all ? List.of() : Stream.concat(had.stream(), wanted.stream()).distinct().toList();
    return switch (onDuplicate) {
      case IF_DUPLICATE_BEHAVIOR_OVERWRITE -> alike ? asked.onSegments(both) : asked;
      case IF_DUPLICATE_BEHAVIOR_SKIP -> alike ? old.onSegments(both) : old;
      default -> throw exists(old);
    };
  }

  private static ReelhouseException exists(IndexSpec spec) {
    return new ReelhouseException(
        ErrorCode.ALREADY_EXISTS, "Column '" + spec.column().getName() + "' already has an index");
  }

  private static void checkNotEmpty(IndexSpec spec, IndexContents contents) {
    if (contents.getRows() > 0) {
      return;
    }
    String column = "Column '" + spec.column().getName() + "' ";
    throw contents.getProblemsMap().values().stream()
        .findFirst()
        .map(problem -> ReelhouseException.invalid(column + "cannot be indexed. " + problem))
        .orElse(
            ReelhouseException.notFound(
                column + "has no values on timeline '" + spec.timeline().name() + "'"));
  }
}
