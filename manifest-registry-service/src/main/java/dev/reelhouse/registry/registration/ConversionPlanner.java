package dev.reelhouse.registry.registration;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Suppliers;
import com.google.common.hash.Hashing;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.ConvertCall;
import dev.reelhouse.proto.registry.ConvertedFrom;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.OpenSource;
import dev.reelhouse.registry.sources.SourceSegment;
import dev.reelhouse.registry.sources.TopicSelection;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.rrd.RegisteredFileProtos;
import dev.reelhouse.service.Scope;
import dev.reelhouse.storage.ObjectStore;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/**
 * Finds, for one request, which segments of a source need converting, and cuts them into runs. A
 * run is one task and one commit. Any number of threads may use it.
 */
final class ConversionPlanner {
  private static final int RUNS_FOR_SMALL_SOURCE = 4;
  private static final int RUNS_FOR_LARGE_SOURCE = 256;
  private static final int SEGMENTS_PER_RUN = 100;
  private static final long BYTES_PER_RUN = 1L << 30;

  private final RegisterCall call;
  private final ObjectStore store;
  private final Snapshot snapshot;
  private final DuplicatePolicy duplicates;
  private final Supplier<ConvertedIds> ids;

  /** The segments that each source has now, by its URL and its layer's name. */
  private final Map<List<String>, Set<String>> segmentIds = new ConcurrentHashMap<>();

  ConversionPlanner(
      RegisterCall call, ObjectStore store, Snapshot snapshot, DuplicatePolicy duplicates) {
    this.call = call;
    this.store = store;
    this.snapshot = snapshot;
    this.duplicates = duplicates;
    ids = Suppliers.memoize(() -> new ConvertedIds(snapshot));
  }

  /**
   * What a converted layer remembers of its source. Equal fingerprints mean equal content. The tag
   * is the identity, a space, and the receipt.
   */
  static RegisteredFile origin(
      String url, ConvertedFrom from, ConvertCall.Part part, boolean lostData, String receipt) {
    long fingerprint = Hashing.sha256().hashString(part.getIdentity(), UTF_8).asLong();
    return new RegisteredFile(
        0,
        url,
        part.getBytes(),
        part.getIdentity() + " " + receipt,
        null,
        0,
        fingerprint,
        lostData,
        null,
        false,
        RegisteredFileProtos.decode(from));
  }

  List<Candidate> plan(Source source, FoundSource found) {
    try {
      ConvertedFrom from =
          ConvertedFrom.newBuilder()
              .setFormat(found.format().name())
              .setConverterVersion(found.format().version())
              .setTopics(call.getTopics())
              .setIdStem(
                  source.request().hasSegmentId()
                      ? source.request().getSegmentId().getId()
                      : ids.get().stem(found.location()))
              .build();
      try (OpenSource open = found.format().open(store, found)) {
        return plan(source, from, open);
      }
    } catch (ReelhouseException e) {
      return List.of(Candidate.failed(source, ConvertTask.named(e, source)));
    }
  }

  /** Takes out the layers of the segments that the planned sources no longer have. */
  void pruneLostSegments(Draft draft) {
    if (segmentIds.isEmpty()) {
      return;
    }
    for (Layer layer : Snapshot.layersOf(draft.snapshot().segments().values())) {
      Set<String> kept = segmentIds.get(List.of(layer.source().url(), layer.name()));
      if (kept != null && !kept.contains(layer.segmentId())) {
        draft.removeMissing(layer);
      }
    }
  }

  /** Each edit that a segment's own identity does not show gives that identity a new ending. */
  private static String identity(
      OpenSource open, SourceSegment segment, TopicSelection topics, Layer held) {
    String tag = held.source().etag();
    int space = tag.indexOf(' ');
    if (space < 0 || !tag.startsWith(segment.identity())) {
      return segment.identity();
    }
    return open.wasEdited(segment.part(), tag.substring(space + 1), topics)
        ? segment.identity() + "+" + Hashing.murmur3_128().hashString(tag, UTF_8)
        : tag.substring(0, space);
  }

  private List<Candidate> plan(Source source, ConvertedFrom from, OpenSource open) {
    List<SourceSegment> segments = open.segments();
    var topics = new TopicSelection(from.getTopics());
    if (segments.isEmpty()) {
      throw ReelhouseException.invalid("it holds no data yet");
    }
    List<Candidate> candidates = new ArrayList<>();
    segmentIds.put(
        List.of(source.url(), source.layer()),
        segments.stream()
            .map(segment -> ConvertedIds.segmentId(from.getIdStem(), segment.part()))
            .collect(Collectors.toSet()));
    int perRun =
        Math.max(
            Math.min(Math.ceilDiv(segments.size(), RUNS_FOR_SMALL_SOURCE), SEGMENTS_PER_RUN),
            segments.size() / RUNS_FOR_LARGE_SOURCE);
    ConvertCall.Builder run = null;
    long runBytes = 0;
    for (SourceSegment segment : segments) {
      String id =
          Names.check("segment id", ConvertedIds.segmentId(from.getIdStem(), segment.part()));
      Layer held = snapshot.layer(id, source.layer());
      if (call.getOnlyHeldSegments()
          && (held == null || !held.source().url().equals(source.url()))) {
        continue;
      }
      var part =
          ConvertCall.Part.newBuilder()
              .setName(segment.part())
              .setIdentity(
                  held == null ? segment.identity() : identity(open, segment, topics, held))
              .setBytes(segment.bytes())
              .build();
      Candidate candidate = new Candidate(source, id);
      switch (duplicates.judge(
          snapshot, id, source.layer(), origin(source.url(), from, part, false, ""))) {
        case ADD -> {
          if (run == null || run.getPartsCount() >= perRun || runBytes >= BYTES_PER_RUN) {
            run = ConvertCall.newBuilder().setFrom(from).setScope(Scope.current().encode());
            runBytes = 0;
          }
          runBytes += segment.bytes();
          candidate.deferred = true;
          candidate.run = run.addParts(part);
        }
        case REFUSE -> candidate.failure = duplicates.refusal(id, source.layer(), source.url());
        case SKIP -> {}
        case IGNORE -> {
          continue;
        }
      }
      candidates.add(candidate);
    }
    return candidates;
  }
}
