package dev.reelhouse.registry.rows;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.arrow.IpcStreamReader;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.rows.PutRowsCall;
import dev.reelhouse.proto.rows.PutRowsReport;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.LayerRules;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.rrd.rows.ChunkEncoder;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.stereotype.Component;

/** Makes a stream of rows one new layer of a segment. */
@Component
final class RowWrites {
  /** Beside a decoded batch there are its cells as plain lists, and the chunks made of those. */
  private static final int COPIES_OF_A_BATCH = 2;

  private final ManagedLayers managed;
  private final MemoryAccount memory;
  private final Snapshots snapshots;
  private final Commits commits;
  private final Packs packs;

  RowWrites(
      ManagedLayers managed,
      Snapshots snapshots,
      Commits commits,
      Packs packs,
      MemoryBudget budget) {
    memory = budget.account("row writes");
    this.managed = managed;
    this.snapshots = snapshots;
    this.commits = commits;
    this.packs = packs;
  }

  PutRowsReport put(Iterator<PutRowsCall> calls) {
    PutRowsCall first = calls.next();
    DatasetRef dataset = DatasetRef.of(first.getEntry());
    String segmentId = first.getSegmentId();
    String name = first.hasLayer() ? first.getLayer() : "rows-" + RandomIds.toHex(RandomIds.next());
    Snapshot before = snapshots.current(dataset);
    Heads.checkWritable(before.head());
    checkPlace(before, first, name);
    Ipc.Header header = Ipc.readHeader(messages(first));
    var encoder =
        new ChunkEncoder(
            header.schema(), Set.copyOf(first.getIndexesList()), before.columns().fields());

    long rows = 0;
    Layer layer;
    try (Reservation heap = memory.empty();
        NewLayers pending = new NewLayers(packs);
        ManagedLayers.Writer writer = managed.newWriter(dataset, segmentId, name)) {
      AtomicLong decoded = new AtomicLong();
      var stream =
          new IpcStreamReader(
              header,
              bytes -> {
                decoded.set(bytes);
                heap.resize(bytes);
              });
      while (calls.hasNext()) {
        Batch batch = stream.read(messages(calls.next()));
        if (batch != null) {
          // Views may share their bytes, and then a batch is far larger than its message.
          long copied = Ipc.checked(() -> byteSize(batch));
          heap.resize(decoded.get() + COPIES_OF_A_BATCH * copied);
          rows += Ipc.checked(() -> encoder.encode(batch, segmentId, writer::add));
        }
      }
      if (rows == 0) {
        throw ReelhouseException.invalid("The stream has no row with a value");
      }
      layer = writer.store(pending);
      pending.finish();
    }
    var rules = new LayerRules(dataset, IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE);
    Snapshot after =
        commits.commit(
            dataset,
            "put rows",
            draft -> {
              checkPlace(draft.snapshot(), first, name);
              rules.admitAll(draft, List.of(layer));
            });
    return PutRowsReport.newBuilder()
        .setRevision(after.revision())
        .setLayer(name)
        .setRows(rows)
        .build();
  }

  private static long byteSize(Batch batch) {
    return batch.columns().stream().mapToLong(column -> column.byteSize(0, batch.rows())).sum();
  }

  private static ByteBuffer messages(PutRowsCall call) {
    return ByteBuffer.wrap(call.getMessages().toByteArray());
  }

  private static void checkPlace(Snapshot dataset, PutRowsCall call, String name) {
    if (!call.getCreateSegment() && !dataset.segments().containsKey(call.getSegmentId())) {
      throw ReelhouseException.notFound(
          "The dataset has no segment '%s'. Set 'create' to make it"
              .formatted(call.getSegmentId()));
    }
    if (!call.getReplace() && dataset.layer(call.getSegmentId(), name) != null) {
      throw new ReelhouseException(
          ErrorCode.ALREADY_EXISTS,
          "Segment '%s' already has a layer '%s'. Set 'replace' to replace it"
              .formatted(call.getSegmentId(), name));
    }
  }
}
