package dev.reelhouse.registry.derived;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.datasets.LayersAdded;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import java.util.List;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.context.annotation.Bean;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/**
 * Starts the tasks that make derived data. A few layers that a read is waiting for have slots of
 * their own, so they do not queue behind a whole dataset.
 */
@Component
final class DerivationTasks {
  private static final String BULK = "derive";
  private static final String FOR_A_READ = "derive-for-read";
  private static final int FEW_LAYERS = 16;
  private static final long BYTES_EACH = 32 << 20;

  private final ObjectProvider<Derivation> kinds;
  private final DerivedDataDao dao;
  private final Tasks tasks;

  DerivationTasks(ObjectProvider<Derivation> kinds, DerivedDataDao dao, Tasks tasks) {
    this.kinds = kinds;
    this.dao = dao;
    this.tasks = tasks;
  }

  @Bean
  TaskHandler bulkDerivations(LayerRows layers, LayerOpener opener, ManagedObjects objects) {
    var slots = new ConcurrencyClass(BULK, BYTES_EACH, Runtime.getRuntime().availableProcessors());
    return new DeriveHandler(BULK, slots, this::named, layers, opener, dao, objects);
  }

  @Bean
  TaskHandler derivationsForReads(LayerRows layers, LayerOpener opener, ManagedObjects objects) {
    var slots = new ConcurrencyClass(FOR_A_READ, BYTES_EACH, 4);
    return new DeriveHandler(FOR_A_READ, slots, this::named, layers, opener, dao, objects);
  }

  /** Returns the id of a task that derives the kind for these layers. */
  String submit(long storageId, Derivation kind, List<Layer> layers) {
    dao.subscribe(storageId, kind);
    boolean few = layers.size() <= FEW_LAYERS;
    Task task = DeriveHandler.task(few ? FOR_A_READ : BULK, kind, layers, false);
    // A later job of the same dataset waits, and then finds most of its work done.
    return tasks.submit(
        storageId, few ? task.system() : task.mutex(BULK + ":" + kind.kind() + ":" + storageId));
  }

  void submitUnawaited(long storageId, Derivation kind, List<Layer> layers) {
    tasks.submit(storageId, DeriveHandler.task(BULK, kind, layers, false).system());
  }

  /** Runs in the commit's transaction. */
  @EventListener
  void deriveForNewLayers(LayersAdded commit) {
    List<String> subscribed = dao.subscriptions(commit.storageId());
    for (Derivation kind : kinds) {
      List<Layer> layers =
          subscribed.contains(kind.kind())
              ? commit.layers().stream().filter(kind::appliesTo).toList()
              : List.of();
      if (!layers.isEmpty()) {
        submitUnawaited(commit.storageId(), kind, layers);
      }
    }
  }

  private Derivation named(String name) {
    return kinds.stream()
        .filter(kind -> kind.kind().equals(name))
        .findAny()
        .orElseThrow(
            () ->
                new ReelhouseException(
                    ErrorCode.UNSUPPORTED, "This release cannot derive " + name));
  }
}
