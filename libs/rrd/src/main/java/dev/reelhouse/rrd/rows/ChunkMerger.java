package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Merges a layer's small temporal chunks that have the same columns. Every row keeps its id. Video
 * is merged only with its neighbours, and is cut only before a keyframe.
 */
public final class ChunkMerger {
  /** Larger chunks stay as they are, so that reading one image does not read its neighbours. */
  private static final int SMALL_BYTES = 64 << 10;

  private static final int TARGET_BYTES = 1 << 20;

  /** Smaller, since a training sample reads a whole chunk for one frame. */
  private static final int VIDEO_TARGET_BYTES = 256 << 10;

  /** A longer group of pictures takes several chunks. */
  private static final int MAX_VIDEO_BYTES = 8 << 20;

  private static final long MAX_PENDING_BYTES = 64 << 20;

  /** What the builder of one column takes before it has any rows. */
  private static final int BUILDER_BYTES = 2000;

  private static final int MAX_FAMILIAR_BYTES = 1 << 20;

  /** Hashing fields takes longer than appending a row, so it is done once. */
  private record Shape(Map<String, String> metadata, Set<Field> fields, int hash) {
    Shape(Map<String, String> metadata, Set<Field> fields) {
      this(metadata, fields, Objects.hash(metadata, fields));
    }

    @Override
    public int hashCode() {
      return hash;
    }
  }

  /** How to read and merge a chunk without parsing its schema. */
  private record Familiar(Ipc.Header header, Shape shape) {}

  private static final class Pending {
    final List<Field> fields;
    final BatchBuilder rows;
    private List<Field> lastOrder;
    private int[] places;

    Pending(Schema schema) {
      fields = schema.getFields();
      rows = new BatchBuilder(schema);
      lastOrder = fields;
      places = IntStream.range(0, fields.size()).toArray();
    }

    /** Where each of the same fields, in any order, is among this group's. */
    @SuppressWarnings("ReferenceEquality") // Comparing the fields is what it saves.
    int[] placesOf(List<Field> order) {
      if (order != lastOrder) {
        places = order.stream().mapToInt(fields::indexOf).toArray();
        lastOrder = order;
      }
      return places;
    }

    long bytes() {
      return rows.byteSize() + (long) BUILDER_BYTES * fields.size();
    }
  }

  private final Consumer<byte[]> chunks;
  private final Map<Shape, Pending> pending = new LinkedHashMap<>();

  /** For each entity with video, the shape of the last chunk of it. */
  private final Map<String, Shape> videoShapes = new HashMap<>();

  /** By the schema message, without what differs from chunk to chunk. */
  private final Map<SchemaKey, Familiar> familiar = new HashMap<>();

  private long familiarBytes;
  private long pendingBytes;

  ChunkMerger(Consumer<byte[]> chunks) {
    this.chunks = chunks;
  }

  /** Whether some entity has several small chunks, without which there is nothing to merge. */
  public static boolean isWorthwhile(ChunkIndex index) {
    Set<Integer> entities = new HashSet<>();
    int small = 0;
    for (int chunk = 0; chunk < index.chunkCount(); chunk++) {
      if (isSmall(index, chunk)) {
        small++;
        entities.add(index.entity(chunk));
      }
    }
    return small > entities.size();
  }

  /** Gives the IPC stream of each chunk of the merged copy. */
  public static void compact(StoredLayer layer, Consumer<byte[]> chunks) {
    compact(layer, Set.of(), chunks);
  }

  /** The copy also gets {@link KeyframeMarkers} for the video of some entities. */
  public static void compact(StoredLayer layer, Set<String> unmarked, Consumer<byte[]> chunks) {
    ChunkMerger merger = new ChunkMerger(chunks);
    KeyframeMarkers markers = new KeyframeMarkers(unmarked, chunks);
    ChunkBatches.scan(
        layer,
        _ -> true,
        stored -> {
          Column packets = stored.chunk().isStatic() ? null : cells(stored, VideoPackets.SAMPLE);
          boolean isMerged =
              packets == null
                  ? isSmall(layer.index(), stored.number()) && merger.add(stored.batch())
                  : layer.checked(
                      () -> {
                        markers.add(stored.chunk(), packets);
                        return merger.addVideo(stored, packets);
                      });
          if (!isMerged) {
            chunks.accept(stored.bytes());
          }
        });
    merger.flushAll();
    markers.finish();
  }

  /** A chunk's schema without its id. A buffer's own hash takes longer than merging a row. */
  private record SchemaKey(ByteBuffer bytes) {
    static SchemaKey of(ByteBuffer stream) {
      return new SchemaKey(Ipc.headerWithout(stream, ChunkBatches::isRowKey));
    }

    @Override
    public int hashCode() {
      CRC32C crc = new CRC32C();
      crc.update(bytes.duplicate());
      return (int) crc.getValue();
    }
  }

  /** Takes a temporal chunk, unless that must stay as it is. */
  boolean merge(ChunkBatches.Stored stored) {
    Column packets = cells(stored, VideoPackets.SAMPLE);
    if (packets != null) {
      return addVideo(stored, packets);
    }
    Batch batch = ChunkBatches.general(stored.batch());
    Shape shape = stored.stream().remaining() < SMALL_BYTES ? shape(batch) : null;
    if (shape == null) {
      return false;
    }
    if (familiarBytes < MAX_FAMILIAR_BYTES) {
      SchemaKey key = SchemaKey.of(stored.stream());
      familiar.put(key, new Familiar(Ipc.headerOf(batch.schema()), shape));
      familiarBytes += key.bytes.remaining();
    }
    append(shape, batch, 0, batch.rows(), TARGET_BYTES);
    return true;
  }

  /**
   * Takes a chunk's IPC stream if {@link #merge} has taken one with the same schema. In a chunk of
   * one row, parsing the schema is nearly all the work.
   */
  boolean mergeIfFamiliar(ByteBuffer stream) {
    Familiar known = stream.remaining() < SMALL_BYTES ? familiar.get(SchemaKey.of(stream)) : null;
    if (known == null) {
      return false;
    }
    Batch batch = known.header.readBatch(Ipc.afterHeader(stream));
    if (batch.rows() == 0) {
      return false;
    }
    append(known.shape, batch, 0, batch.rows(), TARGET_BYTES);
    return true;
  }

  void flushAll() {
    List.copyOf(pending.keySet()).forEach(this::flush);
  }

  private static boolean isSmall(ChunkIndex index, int chunk) {
    return !index.isStatic(chunk) && index.plainBytes(chunk) < SMALL_BYTES;
  }

  static @Nullable Column cells(ChunkBatches.Stored stored, String component) {
    return stored.chunk().components().entrySet().stream()
        .filter(entry -> entry.getKey().component().equals(component))
        .map(Map.Entry::getValue)
        .findFirst()
        .orElse(null);
  }

  /** Null for a chunk that cannot be merged. */
  private static @Nullable Shape shape(Batch batch) {
    List<Field> fields = batch.schema().getFields();
    Shape shape = new Shape(batch.schema().getCustomMetadata(), new HashSet<>(fields));
    return shape.fields.size() < fields.size() || hasDictionary(fields) || batch.rows() == 0
        ? null
        : shape;
  }

  private boolean add(Batch stored) {
    Batch batch = ChunkBatches.general(stored);
    Shape shape = shape(batch);
    if (shape != null) {
      append(shape, batch, 0, batch.rows(), TARGET_BYTES);
    }
    return shape != null;
  }

  private boolean addVideo(ChunkBatches.Stored stored, Column packets) {
    Batch batch = ChunkBatches.general(stored.batch());
    Shape shape = stored.stream().remaining() < TARGET_BYTES ? shape(batch) : null;
    Shape before = videoShapes.remove(stored.chunk().entityPath());
    if (before != null && !before.equals(shape) && pending.containsKey(before)) {
      flush(before);
    }
    if (shape == null) {
      return false;
    }
    videoShapes.put(stored.chunk().entityPath(), shape);
    Column markers = cells(stored, VideoPackets.IS_KEYFRAME);
    for (int row = 0; row < batch.rows(); row++) {
      Pending group = pending.get(shape);
      boolean isMarked = markers != null && List.of(true).equals(markers.value(row));
      if (group != null
          && group.rows.byteSize() >= VIDEO_TARGET_BYTES
          && VideoPackets.isKeyframe(packets, row, null, () -> isMarked)) {
        flush(shape);
      }
      append(shape, batch, row, row + 1, MAX_VIDEO_BYTES);
    }
    return true;
  }

  private void append(Shape shape, Batch batch, int from, int to, long flushBytes) {
    Pending group = pending.get(shape);
    if (group == null) {
      group = new Pending(batch.schema());
      pending.put(shape, group);
    } else {
      pendingBytes -= group.bytes();
    }
    int[] places = group.placesOf(batch.schema().getFields());
    for (int i = 0; i < places.length; i++) {
      group.rows.column(places[i]).append(batch.columns().get(i), from, to);
    }
    pendingBytes += group.bytes();
    if (group.rows.byteSize() >= flushBytes) {
      flush(shape);
    }
    while (pendingBytes > MAX_PENDING_BYTES) {
      flush(pending.keySet().iterator().next());
    }
  }

  /** The merged values of dictionaries may be more than their index type can count. */
  private static boolean hasDictionary(List<Field> fields) {
    return fields.stream()
        .anyMatch(field -> field.getDictionary() != null || hasDictionary(field.getChildren()));
  }

  /** Rerun refuses a chunk whose row ids do not ascend. */
  private void flush(Shape shape) {
    Pending group = requireNonNull(pending.remove(shape));
    pendingBytes -= group.bytes();
    Batch batch = group.rows.build();
    Chunk chunk = Chunk.of(ChunkBatches.withNewId(batch));
    int[] rows =
        IntStream.range(0, batch.rows())
            .boxed()
            .sorted(Comparator.comparing(chunk::rowId))
            .mapToInt(Integer::intValue)
            .toArray();
    chunks.accept(ChunkBatches.encode(batch, rows));
  }
}
