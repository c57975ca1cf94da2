package dev.reelhouse.rrd.rows;

import com.google.common.collect.Maps;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.schema.Sorbet;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.IntPredicate;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Chunks as they are stored. A rewrite keeps their columns and their Sorbet version, so that a
 * client migrates the copy exactly as it would have migrated the original.
 */
final class ChunkBatches {
  private static final long READ_BYTES = 8 << 20;

  /** What holds for one chunk's rows, and not for other rows with the same columns. */
  private static final Set<String> ROW_KEYS =
      Set.of(Sorbet.ID, Sorbet.IS_EMPTY, "rerun:is_sorted", "rerun:heap_size_bytes");

  /** A stored chunk, by its number in its layer. */
  record Stored(int number, ByteBuffer stream, Batch batch, Chunk chunk) {
    static Stored of(int number, ArrowMsg message) {
      ByteBuffer stream = Chunk.payload(message);
      Batch batch = Ipc.read(stream);
      return new Stored(number, stream, batch, Chunk.of(batch));
    }

    byte[] bytes() {
      byte[] bytes = new byte[stream.remaining()];
      stream.get(stream.position(), bytes);
      return bytes;
    }
  }

  private ChunkBatches() {}

  /** Visits chunks in file order, a few megabytes at a time. */
  static void scan(StoredLayer layer, IntPredicate wanted, Consumer<Stored> visitor) {
    ChunkIndex index = layer.index();
    for (int next = 0; next < index.chunkCount(); ) {
      List<Integer> numbers = new ArrayList<>();
      for (long bytes = 0; next < index.chunkCount() && bytes < READ_BYTES; next++) {
        if (wanted.test(next)) {
          numbers.add(next);
          bytes += index.frame(next).length();
        }
      }
      List<ArrowMsg> messages = numbers.isEmpty() ? List.of() : layer.read(numbers);
      for (int i = 0; i < messages.size(); i++) {
        int at = i;
        Stored stored = layer.checked(() -> Stored.of(numbers.get(at), messages.get(at)));
        layer.checkId(stored.number(), stored.chunk());
        visitor.accept(stored);
      }
    }
  }

  /** The batch without the metadata that describes its particular rows. */
  static Batch general(Batch batch) {
    List<Column> columns =
        batch.columns().stream()
            .map(c -> c.as(Fields.withMetadata(c.field(), general(c.field().getMetadata()))))
            .toList();
    List<Field> fields = columns.stream().map(Column::field).toList();
    return new Batch(
        new Schema(fields, general(batch.schema().getCustomMetadata())), batch.rows(), columns);
  }

  private static Map<String, String> general(Map<String, String> metadata) {
    return new HashMap<>(Maps.filterKeys(metadata, key -> !isRowKey(key)));
  }

  static boolean isRowKey(String key) {
    return ROW_KEYS.contains(key) || key.startsWith("rerun:timestamp_");
  }

  /** The stream of a new chunk that has these rows of a {@link #general} batch, in this order. */
  static byte[] encode(Batch batch, int[] rows) {
    BatchBuilder chosen = new BatchBuilder(withNewId(batch).schema());
    for (int i = 0; i < batch.columns().size(); i++) {
      chosen.column(i).take(batch.columns().get(i), rows, 0, rows.length);
    }
    return Ipc.write(chosen.build());
  }

  static Batch withNewId(Batch batch) {
    Map<String, String> metadata = new HashMap<>(batch.schema().getCustomMetadata());
    metadata.put(Sorbet.ID, Tuid.next().toString());
    // The earliest chunks name it thus.
    metadata.replace("rerun.id", metadata.get(Sorbet.ID));
    return new Batch(
        new Schema(batch.schema().getFields(), metadata), batch.rows(), batch.columns());
  }
}
