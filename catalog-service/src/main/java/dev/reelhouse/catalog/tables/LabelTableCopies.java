package dev.reelhouse.catalog.tables;

import com.google.common.collect.Iterators;
import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.entries.LabelCopier;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Copies the rows of some segments out of a span table or a curation, as the SDK writes those. */
@Component
final class LabelTableCopies implements LabelCopier {
  private static final String SPAN_SEGMENT = "rerun_segment_id";
  private static final String CURATION_SEGMENT = "segment_id";
  private static final String DATASET_ID = "dataset_id";
  private static final String ROW_COUNT = "rerun:curation:num_rows";

  private final Tables tables;
  private final TableStore store;
  private final LanceSessions lance;
  private final TableWrites writes;

  LabelTableCopies(Tables tables, TableStore store, LanceSessions lance, TableWrites writes) {
    this.tables = tables;
    this.store = store;
    this.lance = lance;
    this.writes = writes;
  }

  @Override
  public void copy(
      Entry source, String name, Tuid fork, Set<String> segmentIds, Consumer<Entry> created) {
    // A curation's schema states how many rows it has, so they wait in a file until that is known.
    try (FileChannel file =
        FileChannel.open(
            Files.createTempFile("reelhouse-labels", ".arrows"),
            StandardOpenOption.READ,
            StandardOpenOption.WRITE,
            StandardOpenOption.DELETE_ON_CLOSE)) {
      LanceSession session = lance.open(store.get(source.storageId()));
      Schema schema = Schemas.forClients(session.schema());
      List<String> names = schema.getFields().stream().map(Field::getName).toList();
      String column = names.contains(SPAN_SEGMENT) ? SPAN_SEGMENT : CURATION_SEGMENT;
      if (!names.contains(column)) {
        return;
      }
      KeptRows rows = new KeptRows(file, column, segmentIds);
      session.scan(rows::add);
      Entry table = tables.createManaged(name, forFork(schema, fork, rows.leftOut));
      created.accept(table);
      file.position(0);
      writes.write(
          table,
          TableWrites.Mode.APPEND,
          schema,
          Iterators.transform(rows.sizes.iterator(), rows::readNext));
    } catch (IOException | UncheckedIOException e) {
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE, "Cannot use a temporary file: " + e.getMessage(), e);
    } catch (ReelhouseException e) {
      throw new ReelhouseException(e.code(), "Table '" + source.name() + "': " + e.getMessage(), e);
    }
  }

  /** A curation that was saved only in part stays short of its stated count, and so is refused. */
  private static Schema forFork(Schema schema, Tuid fork, long rowsLeftOut) {
    Map<String, String> metadata = new HashMap<>(schema.getCustomMetadata());
    metadata.replace(DATASET_ID, fork.toString());
    if (Longs.tryParse(metadata.getOrDefault(ROW_COUNT, "")) instanceof Long stated) {
      metadata.put(ROW_COUNT, Long.toString(stated - rowsLeftOut));
    }
    return new Schema(schema.getFields(), metadata);
  }

  /** The rows of the wanted segments, as IPC streams one after another in a file. */
  private static final class KeptRows {
    final List<Integer> sizes = new ArrayList<>();
    long leftOut;

    private final FileChannel file;
    private final String column;
    private final Set<String> segmentIds;

    KeptRows(FileChannel file, String column, Set<String> segmentIds) {
      this.file = file;
      this.column = column;
      this.segmentIds = segmentIds;
    }

    void add(byte[] scanned) {
      Batch batch = Ipc.read(ByteBuffer.wrap(scanned));
      Column ids = Objects.requireNonNull(batch.find(column));
      BatchBuilder kept = new BatchBuilder(batch.schema());
      for (int row = 0; row < batch.rows(); row++) {
        if (ids.value(row) instanceof String id && segmentIds.contains(id)) {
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
          throw new UncheckedIOException(e);
        }
      }
    }

    Batch readNext(int size) {
      try {
        return Ipc.read(ByteBuffer.wrap(Channels.newInputStream(file).readNBytes(size)));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
