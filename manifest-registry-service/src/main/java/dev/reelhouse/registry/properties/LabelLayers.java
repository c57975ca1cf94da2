package dev.reelhouse.registry.properties;

import static java.util.stream.Collectors.groupingBy;

import com.google.common.util.concurrent.Striped;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.LayerRules;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.service.Rpcs;
import io.grpc.Context;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.locks.Lock;
import java.util.function.Function;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Keeps the properties that are set after recording in one small layer of each segment. Being a
 * layer, they are versioned and forked, and every reader sees them.
 */
@Component
final class LabelLayers {
  private static final String NAME = LayerTables.LABELS_LAYER;
  private static final int ATTEMPTS = 20;
  private static final int THREADS = 8;

  /** Clients take the static cell with the greatest row id, and no recording's is this late. */
  private static final long ROW_ID_NANOS = Nanos.of(Instant.parse("2200-01-01T00:00:00Z"));

  /** The new cells of a segment's properties, by column. An empty one removes the label. */
  record Edit(String segmentId, Map<String, Optional<Column>> cells) {}

  record Outcome(long revision, int segmentsChanged) {}

  /** Another replica has changed a layer that the edit was based on. */
  private static final class Overtaken extends RuntimeException {}

  private final Snapshots snapshots;
  private final Commits commits;
  private final ManagedLayers managed;
  private final Packs packs;
  private final Striped<Lock> writers = Striped.lazyWeakLock(1024);

  LabelLayers(Snapshots snapshots, Commits commits, ManagedLayers managed, Packs packs) {
    this.snapshots = snapshots;
    this.commits = commits;
    this.managed = managed;
    this.packs = packs;
  }

  /**
   * Commits edits as one revision.
   *
   * @param plan gives at most one edit for each segment of a snapshot, and may be called again
   * @param alongside runs in the commit's transaction
   */
  Outcome apply(DatasetRef dataset, Function<Snapshot, List<Edit>> plan, Runnable alongside) {
    Lock lock = writers.get(dataset.storageId());
    Rpcs.lock(lock);
    try {
      for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        Snapshot base = snapshots.current(dataset);
        Heads.checkWritable(base.head());
        Map<String, Optional<Layer>> layers = write(dataset, base, plan.apply(base));
        try {
          Snapshot committed =
              commits.commit(
                  dataset,
                  "label",
                  draft -> {
                    alongside.run();
                    swap(dataset, base, layers, draft);
                  });
          return new Outcome(committed.revision(), layers.size());
        } catch (Overtaken _) {
          Rpcs.checkNotCancelled();
        }
      }
      throw new ReelhouseException(
          ErrorCode.CONFLICT, "Others keep changing the labels of these segments. Try again");
    } finally {
      lock.unlock();
    }
  }

  /** The new layer of each segment whose labels change, or none if it is left without labels. */
  private Map<String, Optional<Layer>> write(DatasetRef dataset, Snapshot base, List<Edit> edits) {
    Map<String, Optional<Layer>> layers = new ConcurrentSkipListMap<>();
    Context call = Context.current();
    try (NewLayers pending = new NewLayers(packs)) {
      Workers.forEach(
          edits,
          THREADS,
          edit -> {
            call.run(Rpcs::checkNotCancelled);
            Map<String, Column> cells = read(base.layer(edit.segmentId, NAME));
            if (change(cells, edit)) {
              layers.put(
                  edit.segmentId,
                  cells.isEmpty()
                      ? Optional.empty()
                      : Optional.of(store(dataset, edit.segmentId, cells, pending)));
            }
          });
      pending.finish();
    }
    return layers;
  }

  private Map<String, Column> read(@Nullable Layer layer) {
    Map<String, Column> cells = new TreeMap<>();
    if (layer != null) {
      byte[] messages =
          layer.span().propertyBytes() > 0
              ? packs.properties(layer.span())
              : layer.properties().messages();
      Ipc.headerOf(layer.properties().schema().schema())
          .readBatch(ByteBuffer.wrap(messages))
          .columns()
          .forEach(cell -> cells.put(cell.field().getName(), cell));
    }
    return cells;
  }

  /** Returns whether anything differs afterwards. */
  private static boolean change(Map<String, Column> cells, Edit edit) {
    boolean changed = false;
    for (var entry : edit.cells.entrySet()) {
      Column cell = entry.getValue().orElse(null);
      Column old = cell == null ? cells.remove(entry.getKey()) : cells.put(entry.getKey(), cell);
      changed |= !Objects.equals(content(old), content(cell));
    }
    return changed;
  }

  private static @Nullable Object content(@Nullable Column cell) {
    return cell == null ? null : List.of(cell.field(), Optional.ofNullable(cell.value(0)));
  }

  private Layer store(
      DatasetRef dataset, String segmentId, Map<String, Column> cells, NewLayers pending) {
    try (ManagedLayers.Writer writer = managed.newWriter(dataset, segmentId, NAME)) {
      cells.values().stream()
          .collect(groupingBy(cell -> PropertyCells.entityPath(cell.field())))
          .forEach((entity, own) -> writer.add(chunk(entity, own)));
      return writer.store(pending);
    }
  }

  private static byte[] chunk(String entity, List<Column> cells) {
    Tuid id = Tuid.next();
    ColumnBuilder rowId = new ColumnBuilder(Sorbet.ROW_ID);
    rowId.addBytes(new Tuid(ROW_ID_NANOS + id.timeNanos() / 1000, id.counter()).toBytes());
    List<Column> columns = new ArrayList<>(List.of(rowId.build()));
    for (Column cell : cells) {
      columns.add(cell.as(Fields.withName(cell.field(), Descriptor.of(cell.field()).component())));
    }
    var metadata =
        Map.of(Sorbet.VERSION, "0.1.3", Sorbet.ENTITY_PATH, entity, Sorbet.ID, id.toString());
    Schema schema = new Schema(columns.stream().map(Column::field).toList(), metadata);
    return Ipc.write(new Batch(schema, 1, columns));
  }

  private static void swap(
      DatasetRef dataset, Snapshot base, Map<String, Optional<Layer>> layers, Draft draft) {
    for (String segmentId : layers.keySet()) {
      Layer current = draft.snapshot().layer(segmentId, NAME);
      if (!draft.snapshot().segments().containsKey(segmentId)
          || id(current) != id(base.layer(segmentId, NAME))) {
        throw new Overtaken();
      }
      if (current != null) {
        draft.remove(current);
      }
    }
    new LayerRules(dataset, IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR)
        .admitAll(draft, layers.values().stream().flatMap(Optional::stream).toList());
  }

  private static long id(@Nullable Layer layer) {
    return layer == null ? 0 : layer.id();
  }
}
