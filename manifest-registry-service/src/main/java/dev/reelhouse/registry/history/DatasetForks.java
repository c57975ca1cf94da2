package dev.reelhouse.registry.history;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.registry.ForkCall;
import dev.reelhouse.proto.versions.ForkDatasetRequest;
import dev.reelhouse.proto.versions.ForkSummary;
import dev.reelhouse.registry.checksums.StartChecksumsTask;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.ForkRows;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.properties.ForkedAssets;
import dev.reelhouse.registry.properties.MutableProperties;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.registry.search.SearchIndexes;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Handles;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Fills a new dataset with references to the layers of another, as its revision 1. */
@Component
final class DatasetForks {
  private static final int MAX_NAMED_IDS = 10;

  /** The segments that a fork takes, out of one revision. */
  private record Selection(long revision, List<Segment> segments) {}

  private final MutableProperties properties;
  private final TransactionTemplate transactions;
  private final ForkRows forks;
  private final Snapshots snapshots;
  private final LayerTables tables;
  private final SearchIndexes indexes;
  private final ForkedAssets assets;
  private final StartChecksumsTask checksums;

  DatasetForks(
      MutableProperties properties,
      TransactionTemplate transactions,
      ForkRows forks,
      Snapshots snapshots,
      LayerTables tables,
      SearchIndexes indexes,
      ForkedAssets assets,
      StartChecksumsTask checksums) {
    this.assets = assets;
    this.checksums = checksums;
    this.properties = properties;
    this.transactions = transactions;
    this.forks = forks;
    this.snapshots = snapshots;
    this.tables = tables;
    this.indexes = indexes;
  }

  ForkSummary fork(ForkCall call) {
    ForkDatasetRequest request = call.getRequest();
    DatasetRef source = DatasetRef.of(call.getDataset().getSource());
    boolean whole = request.getWhere().isEmpty() && request.getSegmentIdsCount() == 0;
    Selection selection = whole ? null : select(source, request);
    return transactions.execute(
        _ -> {
          Head head = forks.lockSource(source.storageId());
          long revision =
              selection == null ? Diffs.revision(head, request.getSource()) : selection.revision();
          long target = Handles.storageId(call.getDataset().getTarget());
          int layers =
              create(
                  call.getDataset(),
                  head.asOf(revision),
                  request.getFrozen(),
                  selection == null ? null : selection.segments());
          forks.recordOrigin(
              target,
              new ForkRows.Origin(
                  source.storageId(),
                  request.getSource().getDataset(),
                  revision,
                  requireNonNull(Tasks.storable(request.getWhere())),
                  new HashSet<>(request.getSegmentIdsList()).size()));
          indexes.fork(source.storageId(), target);
          for (ForkCall.Pair pair : call.getHiddenList()) {
            forkHidden(pair, target, request.getFrozen(), whole);
            checksums.submitIfUnfinished(Handles.storageId(pair.getTarget()));
          }
          checksums.submitIfUnfinished(target);
          return ForkSummary.newBuilder()
              .setName(request.getName())
              .setSourceRevision(revision)
              .setLayers(layers)
              .setFrozen(request.getFrozen())
              .build();
        });
  }

  private Selection select(DatasetRef source, ForkDatasetRequest request) {
    Filter filter = request.getWhere().isEmpty() ? null : Filter.parse(request.getWhere());
    Snapshot snapshot =
        request.getSource().hasRevision()
            ? snapshots.at(source, request.getSource().getRevision())
            : snapshots.current(source);
    Set<String> listed = new LinkedHashSet<>(request.getSegmentIdsList());
    List<String> unknown =
        listed.stream().filter(id -> !snapshot.segments().containsKey(id)).toList();
    if (!unknown.isEmpty()) {
      throw ReelhouseException.notFound(
          "Revision %d lacks %d of the %d listed segments: '%s'%s"
              .formatted(
                  snapshot.revision(),
                  unknown.size(),
                  listed.size(),
                  unknown.stream().limit(MAX_NAMED_IDS).collect(Collectors.joining("', '")),
                  unknown.size() > MAX_NAMED_IDS ? " and more" : ""));
    }
    List<Segment> segments =
        filter == null
            ? snapshot.segments(listed)
            : tables.select(snapshot, filter).stream()
                .filter(segment -> listed.isEmpty() || listed.contains(segment.id()))
                .toList();
    if (segments.isEmpty()) {
      throw ReelhouseException.invalid("No segment passes the filter, so no fork was made");
    }
    return new Selection(snapshot.revision(), segments);
  }

  private void forkHidden(ForkCall.Pair pair, long forkId, boolean frozen, boolean whole) {
    DatasetRef source = DatasetRef.of(pair.getSource());
    if (source.holds() == DatasetRef.Holds.ASSETS) {
      assets.fork(source, Handles.storageId(pair.getTarget()), forkId, frozen, whole);
    } else {
      create(pair, forks.lockSource(source.storageId()), frozen, null);
    }
  }

  private int create(
      ForkCall.Pair pair, Head head, boolean frozen, @Nullable List<Segment> segments) {
    long source = Handles.storageId(pair.getSource());
    long target = Handles.storageId(pair.getTarget());
    int layers = forks.create(target, frozen, source, head, segments);
    properties.copy(source, target, segments);
    return layers;
  }
}
