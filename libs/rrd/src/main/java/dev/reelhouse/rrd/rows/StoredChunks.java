package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Range;
import com.google.common.collect.RangeSet;
import com.google.common.collect.TreeRangeSet;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.Compression;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.schema.Timeline;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** The chunks of all of a segment's layers, one in each row, whole or cut to spans of time. */
public final class StoredChunks implements PreparedQuery {
  private static final int ROW_BYTES = 128;
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              ViewColumns.SEGMENT_ID,
              Fields.required("payload", Fields.BINARY),
              Fields.optional("uncompressed_size", Fields.INT64)));

  private final RowQuery query;
  private final @Nullable List<Range<Long>> spans;
  private final ChunkCache cache;

  /** {@code spans} are on the query's index. Without them, chunks come as they are stored. */
  public StoredChunks(RowQuery query, @Nullable List<Range<Long>> spans, ChunkCache cache) {
    this.query = query;
    this.spans = spans;
    this.cache = cache;
  }

  @Override
  public Schema schema() {
    return SCHEMA;
  }

  @Override
  public void read(Iterator<QuerySegment> segments, QueryMemory reserved, Consumer<Batch> batches) {
    BatchEmitter output =
        new BatchEmitter(SCHEMA, QueryLimits.DEFAULT.batchBytes(), reserved, batches);
    segments.forEachRemaining(
        segment -> {
          Map<String, RangeSet<Long>> kept = keptTimes(segment, reserved);
          Set<Tuid> sent = new HashSet<>();
          for (StoredLayer layer : segment.layers()) {
            ChunkIndex index = layer.index();
            for (int number = 0; number < index.chunkCount(); ) {
              List<Integer> run = new ArrayList<>();
              long bytes = 0;
              long largest = 0;
              for (; number < index.chunkCount() && bytes < (1 << 21); number++) {
                if (isWanted(index, number, kept) && sent.add(index.chunkId(number))) {
                  long size = new ChunkRef(layer, number).readBytes();
                  run.add(number);
                  bytes += size;
                  largest = Math.max(largest, size);
                }
              }
              reserved.useChunks(0, 0, bytes, largest);
              List<ArrowMsg> messages = run.isEmpty() ? List.of() : layer.read(run);
              for (int i = 0; i < run.size(); i++) {
                write(segment.id(), cut(layer, run.get(i), messages.get(i), kept), output);
              }
            }
          }
        });
    output.flush();
  }

  /** The times that each entity keeps. Those of a video reach back to a keyframe and its codec. */
  private Map<String, RangeSet<Long>> keptTimes(QuerySegment segment, QueryMemory reserved) {
    Map<String, RangeSet<Long>> kept = new HashMap<>();
    if (spans == null) {
      return kept;
    }
    WorkingSet memory = new WorkingSet(cache, QueryLimits.DEFAULT, reserved);
    SegmentSeries found = new SegmentSeries(segment.layers(), query.index(), memory);
    for (StoredLayer layer : segment.layers()) {
      for (int entity = 0; entity < layer.index().entityCount(); entity++) {
        String path = layer.index().entityPath(entity);
        RangeSet<Long> times = TreeRangeSet.create(spans);
        for (Range<Long> span : spans) {
          Cell shown = found.of(path, VideoPackets.SAMPLE).latestAt(span.lowerEndpoint());
          if (shown != null && !shown.isStatic()) {
            Cell keyframe = new VideoSeries(found, path, memory).withLeadIn(shown).getFirst();
            times.add(Range.closed(keyframe.time(), shown.time()));
          }
          // A stream's codec is often logged once, with a time, and no packet decodes without it.
          Cell codec = found.of(path, VideoPackets.CODEC).latestAt(span.lowerEndpoint());
          if (codec != null && !codec.isStatic()) {
            times.add(Range.singleton(codec.time()));
          }
          memory.releaseAll();
        }
        kept.put(path, times);
      }
    }
    return kept;
  }

  private boolean isWanted(ChunkIndex index, int chunk, Map<String, RangeSet<Long>> kept) {
    String path = index.entityPath(index.entity(chunk));
    RangeSet<Long> times = kept.get(path);
    if (times == null || index.isStatic(chunk)) {
      return true;
    }
    int timeline = index.findTimeline(requireNonNull(query.index()));
    return timeline >= 0
        && index.rows(chunk) > 0
        && index.hasTimes(chunk, timeline)
        && times.intersects(Range.closed(index.start(chunk, timeline), index.end(chunk, timeline)));
  }

  /** Gives null if no row is kept. */
  private @Nullable ArrowMsg cut(
      StoredLayer layer, int number, ArrowMsg message, Map<String, RangeSet<Long>> kept) {
    ChunkIndex index = layer.index();
    RangeSet<Long> wanted = kept.get(index.entityPath(index.entity(number)));
    if (wanted == null || index.isStatic(number)) {
      return message;
    }
    ChunkBatches.Stored stored = layer.checked(() -> ChunkBatches.Stored.of(number, message));
    layer.checkId(number, stored.chunk());
    Timeline timeline = index.timelines().get(index.findTimeline(requireNonNull(query.index())));
    Column times = requireNonNull(stored.chunk().times().get(timeline));
    int[] rows =
        IntStream.range(0, times.length()).filter(i -> wanted.contains(times.getLong(i))).toArray();
    if (rows.length == 0 || rows.length == times.length()) {
      return rows.length == 0 ? null : message;
    }
    byte[] stream = ChunkBatches.encode(ChunkBatches.general(stored.batch()), rows);
    return ArrowMsg.newBuilder().setPayload(UnsafeByteOperations.unsafeWrap(stream)).build();
  }

  private static void write(String segmentId, @Nullable ArrowMsg message, BatchEmitter output) {
    if (message == null) {
      return;
    }
    ByteBuffer payload = message.getPayload().asReadOnlyByteBuffer();
    long bytes = (long) ROW_BYTES + payload.remaining();
    output.expect(bytes);
    BatchBuilder batch = output.batch;
    batch.column(0).addString(segmentId);
    batch.column(1).addBytes(payload, payload.position(), payload.remaining());
    if (message.getCompression() == Compression.COMPRESSION_LZ4) {
      batch.column(2).addLong(message.getUncompressedSize());
    } else {
      batch.column(2).addNull();
    }
    output.added(bytes);
  }
}
