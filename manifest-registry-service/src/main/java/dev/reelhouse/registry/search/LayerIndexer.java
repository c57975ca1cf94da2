package dev.reelhouse.registry.search;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.collections.Metric;
import dev.reelhouse.collections.Row;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.IndexProperties.PropsCase;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.derived.LayerOpener;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.ChunkSelector;
import dev.reelhouse.rrd.index.Contents;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.storage.ByteRange;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;

/** Adds the values of layers to a workspace. What it cannot add, it leaves out and reports. */
final class LayerIndexer {
  private static final int PARALLEL_READS = 8;
  private static final Set<ErrorCode> NOT_THE_LAYERS_FAULT =
      Set.of(
          ErrorCode.STORAGE_FAILURE,
          ErrorCode.DATABASE_FAILURE,
          ErrorCode.BUSY,
          ErrorCode.CANCELLED,
          ErrorCode.DEADLINE_EXCEEDED);

  private final IndexSpec spec;
  private final Metric metric;
  private final Field valueField;
  private final Workspace workspace;
  private final LayerOpener opener;
  private final AtomicInteger dimension;
  private final Map<Long, String> problems = new ConcurrentHashMap<>();

  /** Limits the threads in Lucene, as each writes a segment of its own. */
  private final Semaphore adding =
      new Semaphore(Math.min(4, Runtime.getRuntime().availableProcessors()));

  /**
   * @param dimension that of the vectors which the workspace has, or 0
   */
  LayerIndexer(IndexSpec spec, Workspace workspace, int dimension, LayerOpener opener) {
    this.spec = spec;
    this.metric = spec.settings().metric();
    this.valueField = Instances.field(spec);
    this.workspace = workspace;
    this.dimension = new AtomicInteger(dimension);
    this.opener = opener;
  }

  int dimension() {
    return dimension.get();
  }

  /**
   * Returns the first problem of each layer that has one.
   *
   * @param layersBefore how many layers the index has read so far
   */
  Map<Long, String> add(List<Layer> layers, long layersBefore, BuildContext context) {
    AtomicLong done = new AtomicLong();
    Function<Layer, StoredLayer> open = opener.among(layers);
    IntConsumer add =
        place -> {
          Layer layer = layers.get(place);
          add(
              layer,
              open.apply(layer),
              (layersBefore + place) << Integer.SIZE,
              context.checkCancelled());
          context.progress().accept(done.incrementAndGet(), (long) layers.size());
        };
    int next = 0;
    // The first vector sets the dimension, so that must not be a race.
    while (spec.kind() == PropsCase.VECTOR && dimension.get() == 0 && next < layers.size()) {
      add.accept(next++);
    }
    Workers.forEach(
        IntStream.range(next, layers.size()).boxed().toList(), PARALLEL_READS, add::accept);
    return problems;
  }

  private void add(Layer layer, StoredLayer stored, long firstOrder, Runnable checkCancelled) {
    ChunkIndex index = stored.index();
    List<Integer> chunks =
        chunks(index, new Window.Range(spec.timeline().name(), Long.MIN_VALUE, Long.MAX_VALUE));
    if (chunks.isEmpty() && !chunks(index, new Window.Everything()).isEmpty()) {
      problems.put(
          layer.id(), "None of its values is on timeline '" + spec.timeline().name() + "'");
    }
    AtomicLong order = new AtomicLong(firstOrder);
    // These are read here, because damage to the pack is no fault of the layer's.
    List<ByteRange> frames = chunks.stream().map(index::frame).toList();
    Iterator<Tuid> ids = chunks.stream().map(index::chunkId).toList().iterator();
    try {
      LayerFile file = stored.file();
      file.forEachMessage(
          stored.store(),
          frames,
          message -> {
            checkCancelled.run();
            Chunk chunk = Chunk.decode(message);
            file.checkChunkId(chunk, ids.next());
            add(layer, chunk, order);
          });
    } catch (ReelhouseException e) {
      if (NOT_THE_LAYERS_FAULT.contains(e.code())) {
        throw e;
      }
      problems.put(layer.id(), e.getMessage());
      workspace.remove(Row.inGroups(List.of(layer.id())));
    }
  }

  /** The numbers of the column's chunks in a window, in file order, without the static ones. */
  private List<Integer> chunks(ChunkIndex index, Window window) {
    return new ChunkSelector(index)
        .add(Contents.of(Map.of(spec.entityPath(), spec::isComponent)), window).chosen().stream()
            .filter(chunk -> !index.isStatic(chunk))
            .boxed()
            .toList();
  }

  private void add(Layer layer, Chunk chunk, AtomicLong order) {
    Column times = chunk.times().get(spec.timeline());
    if (times == null
        && chunk.times().keySet().stream().anyMatch(t -> t.name().equals(spec.timeline().name()))) {
      throw ReelhouseException.invalid("The timeline's type is no longer the one that was indexed");
    }
    chunk
        .components()
        .forEach(
            (descriptor, lists) -> {
              if (times != null && spec.isComponent(descriptor)) {
                checkType(lists);
                String idPrefix = RandomIds.toHex(layer.id()) + ":" + chunk.id() + ":";
                adding.acquireUninterruptibly();
                try {
                  add(layer, idPrefix, times, lists, order);
                } finally {
                  adding.release();
                }
              }
            });
  }

  /** A column can change its type once every layer that had it is gone. */
  private void checkType(Column lists) {
    Field column = Fields.withName(lists.field(), spec.column().getName());
    Instances.checkType(spec.kind(), column);
    if (!Instances.field(new IndexSpec(spec.definition(), spec.timeline(), column))
        .equals(valueField)) {
      throw ReelhouseException.invalid("The column's type is no longer the one that was indexed");
    }
  }

  private void add(Layer layer, String idPrefix, Column times, Column lists, AtomicLong order) {
    for (int row = 0; row < lists.length(); row++) {
      List<?> instances = Instances.in(spec, lists, row);
      for (int number = 0; number < instances.size(); number++) {
        Object value = instances.get(number);
        if (value != null) {
          Map<String, Object> place =
              Map.of(Instances.TIME, times.getLong(row), Instances.NUMBER, (long) number);
          Row bare =
              new Row(
                  idPrefix + row + ":" + number,
                  order.getAndIncrement(),
                  layer.id(),
                  null,
                  null,
                  place);
          checked(bare, value).ifPresent(workspace::add);
        }
      }
    }
  }

  private Optional<Row> checked(Row bare, Object value) {
    try {
      Row row = Instances.withValue(spec.kind(), bare, value);
      float[] vector = row.vector();
      if (vector != null) {
        metric.check(vector);
        dimension.compareAndSet(0, vector.length);
        if (vector.length != dimension.get()) {
          throw ReelhouseException.invalid(
              "A vector has %d dimensions, and the index %d"
                  .formatted(vector.length, dimension.get()));
        }
      }
      return Optional.of(row);
    } catch (ReelhouseException e) {
      problems.putIfAbsent(
          bare.group(), "At time " + bare.metadata().get(Instances.TIME) + ": " + e.getMessage());
      return Optional.empty();
    }
  }

  /** The chunk that a row came from, which is the second part of its id. */
  static Tuid chunkId(Row row) {
    return Tuid.parse(row.id().split(":", 3)[1]);
  }
}
