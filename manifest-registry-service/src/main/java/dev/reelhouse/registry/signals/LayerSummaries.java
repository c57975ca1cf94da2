package dev.reelhouse.registry.signals;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.google.common.collect.Lists;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.signals.LayerSummary;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.derived.Derivation;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.signals.Summarizer;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** The summaries of numeric columns, as a kind of derived data. */
@Component
public final class LayerSummaries implements Derivation {
  /** A parsed summary takes about this many times its stored size. */
  private static final int EXPANSION = 3;

  /** What a task has anyway. */
  private static final long FREE_BYTES = 32 << 20;

  private static final int SEGMENTS_AT_A_TIME = 500;

  /** For fewer layers, derived data is not cached but read from S3 one by one. */
  private static final int LEAST_SEGMENTS_AT_A_TIME = 8;

  /** The parsed summaries of so much numeric data take about 30 MB. */
  private static final long FILE_BYTES_AT_A_TIME = 256 << 20;

  private final DerivedData derived;
  private final Tasks tasks;
  private final MemoryAccount reading;
  private final Cache<Long, LayerSummary> parsed;
  private final LoadingCache<HashedSchema, Boolean> hasNumbers =
      Caffeine.newBuilder()
          .weakKeys()
          .build(schema -> schema.fields().stream().anyMatch(Summarizer::reads));

  LayerSummaries(DerivedData derived, Tasks tasks, MemoryBudget budget) {
    this.derived = derived;
    this.tasks = tasks;
    reading = budget.account("summaries", budget.heapBytes() / 3);
    parsed =
        budget.cache(
            "summaries", (_, summary) -> 500L + EXPANSION * (long) summary.getSerializedSize());
  }

  @Override
  public String kind() {
    return "summaries";
  }

  @Override
  public int version() {
    return Summarizer.VERSION;
  }

  @Override
  public boolean appliesTo(Layer layer) {
    return hasNumbers.get(layer.schema());
  }

  @Override
  public byte[] derive(Layer layer, StoredLayer stored) {
    List<Field> fields = layer.schema().fields();
    long largest = 0;
    long total = 0;
    for (int chunk : Summarizer.chunks(stored.index(), fields)) {
      largest = Math.max(largest, stored.index().plainBytes(chunk));
      total += stored.index().plainBytes(chunk);
    }
    // A chunk as stored, as decoded and as doubles, and the summary as it grows.
    long bytes = Math.clamp(5 * largest + total / 5 - FREE_BYTES, 0, reading.limitBytes());
    try (Reservation _ = reading.reserve(bytes)) {
      return Summarizer.summarize(stored, fields).toByteArray();
    }
  }

  /**
   * Gives each segment with the summaries of its layers, in order. It first waits for a job that
   * makes those which are missing. Call it outside a transaction.
   */
  public void forEach(
      long storageId,
      Collection<Segment> segments,
      BiConsumer<Segment, List<LayerSummary>> visitor) {
    List<Layer> unknown = Snapshot.layersOf(segments);
    unknown.removeIf(layer -> !appliesTo(layer) || parsed.asMap().containsKey(layer.id()));
    if (!unknown.isEmpty()) {
      derived.start(storageId, this, unknown).ifPresent(tasks::await);
    }
    for (List<Segment> part : parts(segments)) {
      Rpcs.checkNotCancelled();
      Map<Long, LayerSummary> found = load(storageId, Snapshot.layersOf(part));
      for (Segment segment : part) {
        visitor.accept(
            segment,
            segment.layers().stream()
                .map(layer -> found.get(layer.id()))
                .filter(Objects::nonNull)
                .toList());
      }
    }
  }

  /** Runs of segments whose summaries are in memory together. */
  private static List<List<Segment>> parts(Collection<Segment> segments) {
    List<List<Segment>> parts = new ArrayList<>();
    long bytes = 0;
    for (Segment segment : segments) {
      if (parts.isEmpty()
          || parts.getLast().size() == SEGMENTS_AT_A_TIME
          || (bytes >= FILE_BYTES_AT_A_TIME
              && parts.getLast().size() >= LEAST_SEGMENTS_AT_A_TIME)) {
        parts.add(new ArrayList<>());
        bytes = 0;
      }
      parts.getLast().add(segment);
      for (Layer layer : segment.layers()) {
        bytes += layer.file().size();
      }
    }
    return parts;
  }

  /**
   * The summary of one layer, which is empty if it has no numbers. It may wait as {@link #forEach}
   * does.
   */
  public LayerSummary of(long storageId, Layer layer) {
    return load(storageId, List.of(layer))
        .getOrDefault(layer.id(), LayerSummary.getDefaultInstance());
  }

  private Map<Long, LayerSummary> load(long storageId, List<Layer> layers) {
    Map<Long, LayerSummary> found =
        new HashMap<>(parsed.getAllPresent(Lists.transform(layers, Layer::id)));
    List<Layer> missing = layers.stream().filter(layer -> !found.containsKey(layer.id())).toList();
    if (missing.isEmpty()) {
      return found;
    }
    derived.forEach(
        storageId,
        this,
        missing,
        (layer, bytes) -> {
          LayerSummary summary = parse(layer, bytes);
          found.put(layer.id(), summary);
          parsed.put(layer.id(), summary);
        });
    return found;
  }

  private static LayerSummary parse(Layer layer, ByteBuffer bytes) {
    try {
      return LayerSummary.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      throw new ReelhouseException(
          ErrorCode.DAMAGED_DATA, layer.describe() + " has a summary that cannot be read", e);
    }
  }
}
