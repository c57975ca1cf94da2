package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;

/** Merges a layer's small temporal chunks that have the same columns. Every row keeps its id. */
public final class ChunkMerger {
  /** Larger chunks stay as they are, so that reading one image does not read its neighbours. */
  private static final int SMALL_BYTES = 64 << 10;

  private static final int TARGET_BYTES = 1 << 20;
  private static final long MAX_PENDING_BYTES = 64 << 20;

  /** What the builder of one column takes before it has any rows. */
  private static final int BUILDER_BYTES = 2000;

  private record Shape(Map<String, String> metadata, Set<Field> fields) {}

  private record Pending(List<Field> fields, BatchBuilder rows) {
    long bytes() {
      return rows.byteSize() + (long) BUILDER_BYTES * fields.size();
    }
  }

  private final Consumer<byte[]> chunks;
  private final Map<Shape, Pending> pending = new LinkedHashMap<>();
  private long pendingBytes;

  private ChunkMerger(Consumer<byte[]> chunks) {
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
    ChunkMerger merger = new ChunkMerger(chunks);
    ChunkBatches.scan(
        layer,
        _ -> true,
        stored -> {
          if (!isSmall(layer.index(), stored.number()) || !merger.add(stored.batch())) {
            chunks.accept(stored.bytes());
          }
        });
    List.copyOf(merger.pending.keySet()).forEach(merger::flush);
  }

  private static boolean isSmall(ChunkIndex index, int chunk) {
    return !index.isStatic(chunk) && index.plainBytes(chunk) < SMALL_BYTES;
  }

  private boolean add(Batch stored) {
    Batch batch = ChunkBatches.general(stored);
    List<Field> fields = batch.schema().getFields();
    Shape shape = new Shape(batch.schema().getCustomMetadata(), new HashSet<>(fields));
    if (shape.fields.size() < fields.size() || hasDictionary(fields) || batch.rows() == 0) {
      return false;
    }
    Pending group = pending.get(shape);
    if (group == null) {
      group = new Pending(fields, new BatchBuilder(batch.schema()));
      pending.put(shape, group);
    } else {
      pendingBytes -= group.bytes();
    }
    for (Column column : batch.columns()) {
      group.rows.column(group.fields.indexOf(column.field())).append(column, 0, batch.rows());
    }
    pendingBytes += group.bytes();
    if (group.rows.byteSize() >= TARGET_BYTES) {
      flush(shape);
    }
    while (pendingBytes > MAX_PENDING_BYTES) {
      flush(pending.keySet().iterator().next());
    }
    return true;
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
