package dev.reelhouse.registry.datasets;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.rrd.RegisteredFile;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Set;

/** The next revision of a dataset, while its commit holds the lock. */
public final class Draft {
  private final Snapshot base;
  private Snapshot snapshot;
  private long nanos;
  final Map<Long, Layer> added = new LinkedHashMap<>();
  final Set<Long> created = new HashSet<>();
  final Set<Long> removed = new HashSet<>();

  /** The old id of each layer that has a new row for the same bytes, by its new id. */
  final Map<Long, Long> relocated = new HashMap<>();

  /** The removed layers that a rescan of their folder must not bring back. */
  final Map<Long, Layer> dismissed = new HashMap<>();

  Draft(Snapshot base, long nowNanos) {
    this.base = base;
    snapshot = base;
    nanos = Math.max(nowNanos, base.head().updatedAtNanos() + 1000);
  }

  /** The dataset with the changes so far. */
  public Snapshot snapshot() {
    return snapshot;
  }

  /**
   * Adds a layer that has no row yet, as the one registered last unless it has a time of its own.
   * Its place must be free.
   */
  public void create(Layer layer) {
    add(layer.registeredAtNanos() == 0 ? layer.registeredAt(nextNanos()) : layer);
    created.add(layer.id());
  }

  /** A time that is later than that of every layer so far. */
  public long nextNanos() {
    return ++nanos;
  }

  /** Puts a new copy in a layer's place, at the same rank, so that the same properties win. */
  public void replaceWithCopy(Layer copy) {
    Layer original = requireNonNull(snapshot.layer(copy.segmentId(), copy.name()));
    remove(original);
    add(copy.with(original.registeredAtNanos(), copy.file(), original.source()));
    created.add(copy.id());
  }

  /** Adds a layer that already has a row. Its place must be free. */
  public void add(Layer layer) {
    snapshot = snapshot.with(layer);
    dismissed.remove(layer.id());
    if (!removed.remove(layer.id())) {
      added.put(layer.id(), layer);
    }
  }

  /**
   * Swaps a layer for a new row that reads the same bytes from {@code file}, and ranks the same.
   */
  public void relocate(Layer layer, RegisteredFile file) {
    remove(layer);
    add(layer.with(layer.registeredAtNanos(), file));
    created.add(file.layerId());
    relocated.put(file.layerId(), layer.id());
  }

  /** As {@link #relocate}, to a copy of the whole file that is a managed object. */
  public void relocateToCopy(Layer layer, RegisteredFile copy, long objectId) {
    remove(layer);
    add(layer.copiedTo(copy, objectId));
    created.add(copy.layerId());
    relocated.put(copy.layerId(), layer.id());
  }

  /** The revision is the current one still, if nothing has changed. */
  public record Changes(long revision, int layersAdded, int layersRemoved) {}

  /** What this revision changes so far. */
  public Changes changes() {
    return new Changes(base.revision() + (changesLayers() ? 1 : 0), added.size(), removed.size());
  }

  /** Removes a layer whose file has gone. A rescan registers the file again if it returns. */
  public void removeMissing(Layer layer) {
    remove(layer);
    dismissed.remove(layer.id());
  }

  public void remove(Layer layer) {
    snapshot = snapshot.without(layer);
    if (added.remove(layer.id()) == null) {
      removed.add(layer.id());
      dismissed.put(layer.id(), layer);
    }
  }

  boolean changesLayers() {
    return !added.isEmpty() || !removed.isEmpty();
  }

  /** About what the layers that this adds and removes take on the heap. */
  long churnBytes() {
    return Layer.totalHeapBytes(added.values()) + (long) removed.size() * Layer.TYPICAL_HEAP_BYTES;
  }

  Snapshot base() {
    return base;
  }

  Head nextHead() {
    Head head = base.head();
    int level = head.requiredProtocolLevel();
    for (Layer layer : added.values()) {
      level = Math.max(level, layer.protocolLevel());
    }
    return new Head(
        head.storageId(),
        head.revision() + 1,
        head.oldestRevision(),
        head.epoch(),
        nanos,
        level,
        head.frozen(),
        0,
        0);
  }
}
