package dev.reelhouse.registry.registration;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.sources.UnusableFiles;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ObjectStore;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Reads the sources of one request into candidates. Any number of threads may use it. */
final class SourceReader {
  /** Finding the segment of a larger file without a footer costs much less than scanning it. */
  private static final long MAX_IMMEDIATE_SCAN_BYTES = 2 << 20;

  private final ObjectStore store;
  private final Sources sources;
  private final DatasetRef dataset;
  private final Snapshot snapshot;
  private final DuplicatePolicy duplicates;
  private final NewLayers layers;

  SourceReader(
      ObjectStore store,
      Sources sources,
      DatasetRef dataset,
      Snapshot snapshot,
      DuplicatePolicy duplicates,
      NewLayers layers) {
    this.store = store;
    this.sources = sources;
    this.dataset = dataset;
    this.snapshot = snapshot;
    this.duplicates = duplicates;
    this.layers = layers;
  }

  /** A file's own failure becomes a candidate. A failure to store its index is thrown. */
  List<Candidate> read(Source source) {
    IndexedFile indexed;
    RrdFile file = null;
    try {
      file = sources.openRrd(source);
      indexed = file.readFooter().orElse(null);
      if (indexed == null && file.object().size() > MAX_IMMEDIATE_SCAN_BYTES) {
        StoreId first =
            file.findStore(id -> source.wants(id, dataset), Rpcs::checkNotCancelled)
                .orElseThrow(() -> noStore(source));
        Candidate candidate = new Candidate(source, source.segmentId(first));
        candidate.deferred = true;
        return List.of(candidate);
      }
      indexed = indexed == null ? file.scan(Rpcs::checkNotCancelled) : indexed;
    } catch (ReelhouseException e) {
      boolean misread = file != null && e.code() == ErrorCode.DAMAGED_DATA;
      return List.of(Candidate.failed(source, misread ? explain(e, requireNonNull(file)) : e));
    }
    return toCandidates(source, indexed);
  }

  /** Says what a file is, if it is of a kind that people mistake for a source. */
  private ReelhouseException explain(ReelhouseException failure, RrdFile file) {
    return UnusableFiles.explain(store, file.object().unpinned())
        .map(why -> "The file cannot be read, because " + why + ": " + file.object().location())
        .map(ReelhouseException::damaged)
        .orElse(failure);
  }

  List<Candidate> toCandidates(Source source, IndexedFile file) {
    List<IndexedStore> stores =
        file.stores().stream()
            .filter(found -> source.wants(found.id(), dataset) && found.index().chunkCount() > 0)
            .limit(source.request().hasSegmentId() ? 1 : Long.MAX_VALUE)
            .toList();
    if (stores.isEmpty()) {
      return List.of(Candidate.failed(source, noStore(source)));
    }
    List<Candidate> candidates = new ArrayList<>();
    Set<String> segmentIds = new HashSet<>();
    for (IndexedStore found : stores) {
      String segmentId = source.segmentId(found.id());
      try {
        Names.check("recording id", found.id().getRecordingId());
        if (!segmentIds.add(segmentId)) {
          throw ReelhouseException.invalid(
              "Two applications use the recording id '" + segmentId + "', so name the store");
        }
      } catch (ReelhouseException e) {
        var named = ReelhouseException.invalid(e.getMessage() + ": " + source.url());
        return List.of(Candidate.failed(source, named));
      }
      Candidate candidate = new Candidate(source, segmentId);
      switch (duplicates.judge(snapshot, segmentId, source.layer(), file.locate(found))) {
        case ADD ->
            candidate.layer =
                layers.add(
                    file, found, segmentId, source.layer(), source.protocolLevel(found.id()), 0);
        case REFUSE ->
            candidate.failure = duplicates.refusal(segmentId, source.layer(), source.url());
        case SKIP -> {}
        case IGNORE -> {
          continue;
        }
      }
      candidates.add(candidate);
    }
    return candidates;
  }

  private ReelhouseException noStore(Source source) {
    String kind = dataset.holdsBlueprints() ? "Blueprint" : "Recording";
    String which =
        source.request().hasStoreId()
            ? " '" + source.request().getStoreId().getRecordingId() + "'"
            : "";
    return ReelhouseException.invalid(
        "no %s store%s found in the RRD, or none with data: %s"
            .formatted(kind, which, source.url()));
  }
}
