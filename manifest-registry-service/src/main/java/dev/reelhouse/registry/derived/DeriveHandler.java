package dev.reelhouse.registry.derived;

import com.google.common.collect.Lists;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.derived.DeriveTask;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Derives one kind of data for the layers that lack it, and cuts a large job into parts. */
final class DeriveHandler implements TaskHandler {
  /** A part is lost if its replica dies, so it is kept to seconds of work. */
  private static final int LAYERS_PER_PART = 256;

  private static final long BYTES_PER_PART = 512 << 20;

  private final String taskKind;
  private final ConcurrencyClass concurrency;
  private final Function<String, Derivation> kinds;
  private final LayerRows layers;
  private final LayerOpener opener;
  private final DerivedDataDao dao;
  private final ManagedObjects objects;

  DeriveHandler(
      String taskKind,
      ConcurrencyClass concurrency,
      Function<String, Derivation> kinds,
      LayerRows layers,
      LayerOpener opener,
      DerivedDataDao dao,
      ManagedObjects objects) {
    this.taskKind = taskKind;
    this.concurrency = concurrency;
    this.kinds = kinds;
    this.layers = layers;
    this.opener = opener;
    this.dao = dao;
    this.objects = objects;
  }

  static Task task(String taskKind, Derivation kind, List<Layer> layers, boolean isPart) {
    var payload = DeriveTask.newBuilder().setKind(kind.kind()).setIsPart(isPart);
    layers.forEach(layer -> payload.addLayerIds(layer.id()));
    return Task.pending(taskKind, kind.kind(), payload.build().toByteString())
        .weight(layers.size());
  }

  @Override
  public String kind() {
    return taskKind;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return concurrency;
  }

  @Override
  public void run(Lease lease) {
    DeriveTask task = lease.payload(DeriveTask.parser());
    Derivation kind = kinds.apply(task.getKind());
    Set<Long> missing = new HashSet<>(task.getLayerIdsList());
    missing.removeAll(dao.find(kind, task.getLayerIdsList()).keySet());
    List<Long> inOrder = task.getLayerIdsList().stream().filter(missing::contains).toList();
    if (inOrder.size() > LAYERS_PER_PART) {
      // By their ids alone, so that a whole dataset's layers are not loaded a second time.
      lease.fork(
          Lists.partition(inOrder, LAYERS_PER_PART).stream()
              .map(
                  ids -> {
                    var part = task.toBuilder().clearLayerIds().addAllLayerIds(ids).setIsPart(true);
                    return Task.pending(taskKind, kind.kind(), part.build().toByteString())
                        .weight(ids.size());
                  })
              .toList());
      return;
    }
    List<Layer> found = layers.withIds(missing);
    List<List<Layer>> parts = cutByBytes(found);
    if (parts.size() > 1 && !task.getIsPart()) {
      lease.fork(parts.stream().map(part -> task(taskKind, kind, part, true)).toList());
      return;
    }
    List<ReelhouseException> failures = new ArrayList<>();
    int done = 0;
    for (List<Layer> part : parts) {
      Function<Layer, StoredLayer> open = opener.among(part);
      try (var writer = new DerivedObjectWriter(objects)) {
        for (Layer layer : part) {
          lease.progress(done++, found.size());
          byte[] data = derive(kind, layer, open, failures);
          if (data != null) {
            writer.add(layer.id(), data);
          }
        }
        dao.insert(kind, writer.finish());
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
    }
    if (!failures.isEmpty()) {
      throw failures.getFirst();
    }
  }

  /** A layer that cannot be read does not cost the others their work. */
  private static byte @Nullable [] derive(
      Derivation kind,
      Layer layer,
      Function<Layer, StoredLayer> open,
      List<ReelhouseException> failures) {
    try {
      return kind.derive(layer, open.apply(layer));
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.CANCELLED) {
        throw e;
      }
      failures.add(new ReelhouseException(e.code(), layer.describe() + ": " + e.getMessage(), e));
      return null;
    }
  }

  private static List<List<Layer>> cutByBytes(List<Layer> layers) {
    List<List<Layer>> parts = new ArrayList<>();
    long bytes = BYTES_PER_PART;
    for (Layer layer : layers) {
      if (bytes >= BYTES_PER_PART) {
        parts.add(new ArrayList<>());
        bytes = 0;
      }
      parts.getLast().add(layer);
      bytes += layer.chunkBytes();
    }
    return parts;
  }
}
