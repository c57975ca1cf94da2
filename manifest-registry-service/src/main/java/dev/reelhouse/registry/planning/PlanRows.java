package dev.reelhouse.registry.planning;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.rrd.ChunkAddress;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.ChunkRows;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.storage.ByteRange;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** Collects chosen chunks as the rows that a client passes on to {@code FetchChunks}. */
final class PlanRows {
  static final Field CHUNK_KEY = Fields.required("chunk_key", Fields.BINARY);

  private static final List<Field> LEADING =
      List.of(
          control("chunk_id", Fields.TUID),
          control("chunk_segment_id", Fields.UTF8),
          Fields.required("rerun_segment_layer", Fields.UTF8),
          CHUNK_KEY,
          control("chunk_entity_path", Fields.UTF8),
          control("chunk_is_static", Fields.BOOL),
          Fields.required("chunk_byte_len", Fields.UINT64),
          Fields.optional("chunk_byte_size_uncompressed", Fields.UINT64));
  private static final List<Field> DIRECT =
      List.of(
          Fields.dictionary("rerun_layer_direct_url", Fields.UTF8),
          Fields.dictionary("rerun_layer_direct_url_expires_at", Fields.INT64));

  /** The columns of {@code FindChunks}, which has one for the start on its one timeline. */
  static final Schema FIND_CHUNKS =
      schema(
          LEADING,
          List.of(
              Fields.withMetadata(
                  Fields.optional("chunk_timeline_start", Fields.INT64),
                  Map.of(Sorbet.KIND, "index"))),
          DIRECT);

  private final long storageId;
  private final List<String> timelines;
  private final BatchBuilder rows;
  private final int firstStart;
  private final int firstDirect;
  private final ByteBuffer key = ByteBuffer.allocate(ChunkAddress.BYTES).order(LITTLE_ENDIAN);

  private PlanRows(long storageId, Schema schema, List<String> timelines, boolean startsComeLast) {
    this.storageId = storageId;
    this.timelines = timelines;
    rows = new BatchBuilder(schema);
    firstStart = LEADING.size() + (startsComeLast ? DIRECT.size() : 0);
    firstDirect = LEADING.size() + (startsComeLast ? 0 : timelines.size());
  }

  static PlanRows forFindChunks(long storageId, String timeline) {
    return new PlanRows(storageId, FIND_CHUNKS, List.of(timeline), false);
  }

  static PlanRows forQueryDataset(long storageId, List<String> timelines) {
    List<Field> starts = new ArrayList<>();
    for (String timeline : timelines) {
      starts.add(
          Fields.withMetadata(
              Fields.optional(timeline + ":start", Fields.INT64),
              Map.of(Sorbet.KIND, "index", Sorbet.INDEX, timeline, Sorbet.INDEX_MARKER, "start")));
    }
    return new PlanRows(storageId, schema(LEADING, DIRECT, starts), timelines, true);
  }

  BatchBuilder rows() {
    return rows;
  }

  void add(Layer layer, ChunkRows chosen, DirectUrls.@Nullable Grant direct) {
    ChunkIndex index = chosen.index();
    int[] chunks = chosen.chunks();
    rows.column(1).addRepeated(layer.segmentId(), chunks.length);
    rows.column(2).addRepeated(layer.name(), chunks.length);
    ColumnBuilder ids = rows.column(0);
    ColumnBuilder keys = rows.column(3);
    ColumnBuilder paths = rows.column(4);
    ColumnBuilder statics = rows.column(5);
    ColumnBuilder stored = rows.column(6);
    ColumnBuilder plain = rows.column(7);
    for (int chunk : chunks) {
      ByteRange frame = index.frame(chunk);
      var address = new ChunkAddress(storageId, layer.id(), frame.offset(), frame.length());
      if (direct == null) {
        keys.addBytes(address.write(key), 0, ChunkAddress.BYTES);
      } else {
        keys.addBytes(
            address.toDirectKey(index.chunkId(chunk), layer.file().url(), layer.file().etag()));
      }
      index.copyChunkId(chunk, ids);
      index.copyEntityPath(index.entity(chunk), paths);
      statics.addBoolean(index.isStatic(chunk));
      stored.addLong(frame.length());
      plain.addLong(Math.max(1, index.plainBytes(chunk)));
    }
    for (int i = 0; i < timelines.size(); i++) {
      addStarts(chosen, index.findTimeline(timelines.get(i)), rows.column(firstStart + i));
    }
    if (direct == null) {
      rows.column(firstDirect).addNulls(chunks.length);
      rows.column(firstDirect + 1).addNulls(chunks.length);
    } else {
      for (int i = 0; i < chunks.length; i++) {
        rows.column(firstDirect).addString(direct.url());
        rows.column(firstDirect + 1).addLong(direct.expiresAtSeconds());
      }
    }
  }

  private static void addStarts(ChunkRows chosen, int timeline, ColumnBuilder starts) {
    for (int chunk : chosen.chunks()) {
      if (chosen.index().hasTimes(chunk, timeline)) {
        starts.addLong(chosen.index().start(chunk, timeline));
      } else {
        starts.addNull();
      }
    }
  }

  private static Field control(String name, ArrowType type) {
    return Fields.withMetadata(Fields.required(name, type), Map.of(Sorbet.KIND, "control"));
  }

  private static Schema schema(List<Field> first, List<Field> second, List<Field> third) {
    return new Schema(Stream.of(first, second, third).flatMap(List::stream).toList());
  }
}
