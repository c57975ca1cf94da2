package dev.reelhouse.catalog.tables;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * The rows that some segments have in a span table or a curation. A curation's schema states how
 * many rows it has, so they wait in a file until that is known.
 */
final class KeptLabelRows implements AutoCloseable {
  private static final List<String> SEGMENT_COLUMNS = List.of("rerun_segment_id", "segment_id");
  private static final String ROW_COUNT = "rerun:curation:num_rows";

  /** IPC streams, one after another. */
  private final FileChannel file;

  private final List<Integer> sizes = new ArrayList<>();
  private final Schema source;
  private long leftOut;

  private KeptLabelRows(Schema source) {
    this.source = source;
    try {
      file =
          FileChannel.open(
              Files.createTempFile("reelhouse-labels", ".arrows"),
              StandardOpenOption.READ,
              StandardOpenOption.WRITE,
              StandardOpenOption.DELETE_ON_CLOSE);
    } catch (IOException e) {
      throw failed(e);
    }
  }

  static Optional<String> segmentColumn(Schema schema) {
    List<String> names = schema.getFields().stream().map(Field::getName).toList();
    return SEGMENT_COLUMNS.stream().filter(names::contains).findFirst();
  }

  /**
   * Reads a table that has a {@link #segmentColumn}.
   *
   * @param keeps tests a row's segment id, which is empty if the row has none
   */
  static KeptLabelRows read(LanceSession table, Predicate<String> keeps) {
    KeptLabelRows rows = new KeptLabelRows(Schemas.forClients(table.schema()));
    String column = segmentColumn(rows.source).orElseThrow();
    try {
      table.scan(scanned -> rows.add(Ipc.read(ByteBuffer.wrap(scanned)), column, keeps));
      return rows;
    } catch (RuntimeException e) {
      rows.close();
      throw e;
    }
  }

  /** A curation that was saved only in part stays short of its stated count, and so is refused. */
  Schema schema() {
    Map<String, String> metadata = new HashMap<>(source.getCustomMetadata());
    if (Longs.tryParse(metadata.getOrDefault(ROW_COUNT, "")) instanceof Long stated) {
      metadata.put(ROW_COUNT, Long.toString(stated - leftOut));
    }
    return new Schema(source.getFields(), metadata);
  }

  Iterator<Batch> batches() {
    try {
      file.position(0);
    } catch (IOException e) {
      throw failed(e);
    }
    return Iterators.transform(sizes.iterator(), this::readNext);
  }

  @Override
  public void close() {
    try {
      file.close();
    } catch (IOException e) {
      throw failed(e);
    }
  }

  private void add(Batch batch, String column, Predicate<String> keeps) {
    Column ids = requireNonNull(batch.find(column));
    BatchBuilder kept = new BatchBuilder(batch.schema());
    for (int row = 0; row < batch.rows(); row++) {
      if (keeps.test(ids.value(row) instanceof String id ? id : "")) {
        kept.append(batch, row, row + 1);
      } else {
        leftOut++;
      }
    }
    if (kept.rows() > 0) {
      byte[] stream = Ipc.write(kept.build());
      sizes.add(stream.length);
      try {
        Channels.newOutputStream(file).write(stream);
      } catch (IOException e) {
        throw failed(e);
      }
    }
  }

  private Batch readNext(int size) {
    try {
      return Ipc.read(ByteBuffer.wrap(Channels.newInputStream(file).readNBytes(size)));
    } catch (IOException e) {
      throw failed(e);
    }
  }

  private static ReelhouseException failed(IOException e) {
    return new ReelhouseException(
        ErrorCode.STORAGE_FAILURE, "Cannot use a temporary file: " + e.getMessage(), e);
  }
}
