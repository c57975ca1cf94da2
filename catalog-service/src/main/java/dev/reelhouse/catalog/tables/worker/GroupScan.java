package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.RowCopier;
import dev.reelhouse.catalog.tables.layout.RowSizes;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.catalog.tables.layout.StorageLayout;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.apache.arrow.vector.VectorUnloader;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.ipc.WriteChannel;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.ipc.message.IpcOption;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.lance.FragmentMetadata;
import org.lance.ipc.ScanOptions;

/** Sends one group of fragments to the catalog, under the schema that the table was given. */
final class GroupScan {
  /** Go and Rust clients take 4 MiB. The rest is for the messages around a batch. */
  private static final int MAX_BYTES = (4 << 20) - (64 << 10);

  private static final int END_OF_STREAM_BYTES = 8;

  /** Each holds tens of megabytes. The catalog soon hangs up on one whose reader has stalled. */
  private static final Semaphore RUNNING = new Semaphore(16, true);

  private final WorkerConnection catalog;
  private final Schema schema;
  private final byte[] header;
  private final long maxRowBytes;
  private final boolean needsNoConversion;
  private long rowsToSkip;

  /** Batches stay this short after one had more labels than a dictionary's index can count. */
  private int maxRows = Integer.MAX_VALUE;

  private GroupScan(OpenTable table, long rowsToSkip) throws Exception {
    this.rowsToSkip = rowsToSkip;
    catalog = table.catalog();
    schema = Schemas.forClients(table.givenSchema());
    header = Ipc.header(schema);
    maxRowBytes = Math.max(MAX_BYTES - header.length, MAX_BYTES / 4);
    needsNoConversion =
        !StorageLayout.hasDictionaries(schema)
            && StorageLayout.sameBuffers(table.stored().schema(), schema);
  }

  static int run(OpenTable table, LanceCall.Scan call) throws Exception {
    List<List<FragmentMetadata>> groups = FragmentReader.groups(table.fragments());
    if (call.group() < groups.size()) {
      RUNNING.acquire();
      try {
        new GroupScan(table, call.skippedRows())
            .read(table, groups.get(call.group()), call.sendsRows());
      } finally {
        RUNNING.release();
      }
    }
    return groups.size();
  }

  private void read(OpenTable table, List<FragmentMetadata> group, boolean sendsRows)
      throws Exception {
    int first = 0;
    while (first < group.size()
        && FragmentReader.countsItsDeletions(group.get(first))
        && group.get(first).getNumRows() <= rowsToSkip) {
      rowsToSkip -= group.get(first++).getNumRows();
    }
    FragmentReader.readNative(
        table,
        group.subList(first, group.size()),
        new ScanOptions.Builder(),
        sendsRows ? this::send : _ -> {});
  }

  private void send(ArrowReader reader) throws IOException {
    int rows = reader.getVectorSchemaRoot().getRowCount();
    int skipped = (int) Math.min(rows, rowsToSkip);
    rowsToSkip -= skipped;
    if (skipped == rows || (skipped == 0 && needsNoConversion && sendAsItIs(reader))) {
      return;
    }
    Batch batch = NativeRows.copy(reader);
    RowSizes.forEachRange(
        batch, maxRowBytes / 2, (from, to) -> sendConverted(batch, Math.max(from, skipped), to));
  }

  private boolean sendAsItIs(ArrowReader reader) throws IOException {
    try (ArrowRecordBatch batch =
        new VectorUnloader(reader.getVectorSchemaRoot()).getRecordBatch()) {
      int metadataBytes = MessageSerializer.serializeMetadata(batch, IpcOption.DEFAULT).remaining();
      // A message starts with 8 bytes, and is padded to a multiple of 8.
      long bytes = 8 + Math.ceilDiv(metadataBytes, 8) * 8L + batch.computeBodyLength();
      if (bytes > maxRowBytes) {
        return false;
      }
      WriteChannel out =
          new WriteChannel(catalog.startRows(header.length + bytes + END_OF_STREAM_BYTES));
      out.write(header);
      MessageSerializer.serialize(out, batch);
      ArrowStreamWriter.writeEndOfStream(out, IpcOption.DEFAULT);
      return true;
    }
  }

  private void sendConverted(Batch batch, int from, int to) {
    while (from < to) {
      int rows = Math.min(maxRows, to - from);
      byte[] stream = encode(batch, from, from + rows);
      if (stream == null) {
        maxRows = rows / 2;
      } else {
        catalog.send(new LanceReply.RowBatch(stream));
        from += rows;
        maxRows = (int) Math.min(Integer.MAX_VALUE, maxRows + maxRows / 8L + 1);
      }
    }
  }

  /** Null if the rows are too many for one batch. */
  private byte @Nullable [] encode(Batch batch, int from, int to) {
    try {
      byte[] stream = Ipc.write(header, RowCopier.convert(batch, from, to, schema));
      return stream.length - header.length <= maxRowBytes || to - from == 1 ? stream : null;
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.LIMIT_EXCEEDED && to - from > 1) {
        return null;
      }
      throw e;
    }
  }
}
