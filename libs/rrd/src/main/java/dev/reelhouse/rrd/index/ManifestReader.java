package dev.reelhouse.rrd.index;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.SorbetMigrations;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.storage.ByteRange;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** Turns the manifests of footers that have one Arrow schema into chunk indexes. */
public final class ManifestReader {
  /** The columns that bound a timeline, or one component on it. */
  private static final class Group {
    int start = -1;
    int end = -1;
    int cells = -1;
  }

  private record Key(String timeline, @Nullable Descriptor descriptor) {}

  private final Ipc.Header header;
  private final Map<Integer, Descriptor> staticColumns = new LinkedHashMap<>();
  private final Map<Key, Group> groups = new LinkedHashMap<>();

  /** Names are made safe and so can collide. Only metadata and suffix say what a column is. */
  public ManifestReader(ByteBuffer schemaMessage) {
    header = Ipc.readHeader(schemaMessage);
    List<Field> fields = header.schema().getFields();
    for (int column = 0; column < fields.size(); column++) {
      Field field = fields.get(column);
      String timeline = field.getMetadata().get(Sorbet.INDEX);
      if (timeline == null) {
        continue;
      }
      Descriptor descriptor =
          field.getMetadata().containsKey(Sorbet.COMPONENT)
              ? SorbetMigrations.FOOTER.descriptor(field)
              : null;
      String suffix = field.getName().substring(field.getName().lastIndexOf(':') + 1);
      if (suffix.equals("has_static_data")) {
        staticColumns.put(column, requireNonNull(descriptor));
        continue;
      }
      Group group = groups.computeIfAbsent(new Key(timeline, descriptor), _ -> new Group());
      int earlier;
      switch (suffix) {
        case "start" -> {
          earlier = group.start;
          group.start = column;
        }
        case "end" -> {
          earlier = group.end;
          group.end = column;
        }
        default -> {
          earlier = group.cells;
          group.cells = column;
        }
      }
      if (earlier >= 0) {
        throw ReelhouseException.damaged("the manifest has '" + field.getName() + "' twice");
      }
    }
  }

  /** Reads the messages after the schema. Every chunk must end by byte {@code limit}. */
  public ChunkIndex read(ByteBuffer messages, long limit) {
    Batch manifest = header.readBatch(messages);
    ChunkIndexBuilder index = new ChunkIndexBuilder();
    addChunks(manifest, index, limit);
    staticColumns.forEach(
        (column, descriptor) ->
            addStatic(manifest.columns().get(column), index.descriptor(descriptor), index));
    groups.forEach((key, group) -> addTimes(manifest, key, group, index));
    return index.build();
  }

  private static void addChunks(Batch manifest, ChunkIndexBuilder index, long limit) {
    Column paths = manifest.require("chunk_entity_path", Fields.UTF8);
    ByteBuffer ids = manifest.require("chunk_id", Fields.TUID).values().order(ByteOrder.BIG_ENDIAN);
    Column isStatic = manifest.require("chunk_is_static", Fields.BOOL);
    Column rows = manifest.require("chunk_num_rows", Fields.UINT64);
    Column offsets = manifest.require("chunk_byte_offset", Fields.UINT64);
    Column sizes = manifest.require("chunk_byte_size", Fields.UINT64);
    Column plainSizes = manifest.require("chunk_byte_size_uncompressed", Fields.UINT64);
    Map<String, Integer> entities = new HashMap<>();
    Function<String, Integer> toEntity = path -> index.entity(EntityPaths.canonical(path));
    index.reserve(manifest.rows());
    for (int row = 0; row < manifest.rows(); row++) {
      long offset = offsets.getLong(row);
      long size = sizes.getLong(row);
      if (offset < ChunkIndex.FRAME_HEADER_BYTES
          || size < 0
          || size > ChunkIndex.MAX_MESSAGE_BYTES
          || offset > limit - size) {
        throw ReelhouseException.damaged("the manifest places a chunk outside the file");
      }
      index.addChunk(
          new Tuid(ids.getLong(row * 16), ids.getLong(row * 16 + 8)),
          entities.computeIfAbsent(paths.getString(row), toEntity),
          isStatic.getBoolean(row),
          Math.toIntExact(rows.getLong(row)),
          new ByteRange(
              offset - ChunkIndex.FRAME_HEADER_BYTES, (int) size + ChunkIndex.FRAME_HEADER_BYTES),
          Math.toIntExact(plainSizes.getLong(row)));
    }
  }

  private static void addStatic(Column flags, int descriptor, ChunkIndexBuilder index) {
    BitSet set = BitSet.valueOf(flags.values());
    for (int row = set.nextSetBit(0);
        row >= 0 && row < flags.length();
        row = set.nextSetBit(row + 1)) {
      if (!flags.isNull(row)) {
        index.addStatic(row, descriptor);
      }
    }
  }

  private static void addTimes(Batch manifest, Key key, Group group, ChunkIndexBuilder index) {
    Column starts = manifest.columns().get(group.start);
    Column ends = manifest.columns().get(group.end);
    int timeline = index.timeline(Timeline.of(key.timeline, starts.field()));
    int descriptor = key.descriptor == null ? -1 : index.descriptor(key.descriptor);
    Column cells = descriptor < 0 ? starts : manifest.columns().get(group.cells);
    BitSet present = starts.present();
    for (int row = present.nextSetBit(0); row >= 0; row = present.nextSetBit(row + 1)) {
      long start = starts.getLong(row);
      long end = ends.getLong(row);
      if (descriptor < 0) {
        index.setRange(row, timeline, start, end);
      } else if (start <= end) {
        index.addCells(row, timeline, descriptor, start, end, Math.toIntExact(cells.getLong(row)));
      }
    }
  }
}
