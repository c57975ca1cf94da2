package dev.reelhouse.registry.signals;

import com.github.benmanes.caffeine.cache.Cache;
import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.derived.Derivation;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Rpcs;
import io.grpc.Context;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * Goes through segments with one kind of their layers' derived data. That is cached as it is
 * stored, which takes a fraction of the room, and is parsed by the thread that uses it.
 */
final class SegmentData<M> {
  private static final int SEGMENTS_AT_A_TIME = 1000;

  /** For fewer layers, derived data is not cached but read from S3 one by one. */
  private static final int LEAST_SEGMENTS_AT_A_TIME = 8;

  /** The summaries of so much numeric data take about 10 MB. */
  private static final long FILE_BYTES_AT_A_TIME = 256 << 20;

  /** More than the cores, as work may wait for S3. */
  private static final int THREADS = Math.max(4, Runtime.getRuntime().availableProcessors());

  private final Derivation kind;
  private final Parser<M> parser;
  private final DerivedData derived;
  private final Tasks tasks;
  private final Cache<Long, ByteString> cache;

  SegmentData(
      Derivation kind, Parser<M> parser, DerivedData derived, Tasks tasks, MemoryBudget budget) {
    this.kind = kind;
    this.parser = parser;
    this.derived = derived;
    this.tasks = tasks;
    // Reading it again is quicker than the garbage collector's work on a heap that it has filled.
    long limit = budget.heapBytes() / 16;
    cache =
        budget.cache(
            kind.kind(), limit, (_, bytes) -> 150L + bytes.size(), UnaryOperator.identity());
  }

  /**
   * Runs {@code work} on any thread, and gives its results in order on the caller's, while no work
   * runs. It waits for a job that makes the data which is missing. Call it outside a transaction.
   */
  <T> void map(
      long storageId,
      Collection<Segment> segments,
      BiFunction<Segment, List<M>, T> work,
      BiConsumer<Segment, T> results) {
    List<Segment> all = List.copyOf(segments);
    Context call = Context.current();
    for (int from = 0, to; from < all.size(); from = to) {
      to = endOfPart(all, from);
      List<Segment> part = all.subList(from, to);
      Map<Long, ByteString> stored = load(storageId, part, all.subList(from, all.size()));
      var done = new AtomicReferenceArray<T>(part.size());
      Workers.forEach(
          IntStream.range(0, part.size()).boxed().toList(),
          THREADS,
          i ->
              call.run(
                  () -> {
                    Rpcs.checkNotCancelled();
                    done.set(i, work.apply(part.get(i), parse(part.get(i).layers(), stored)));
                  }));
      for (int i = 0; i < part.size(); i++) {
        results.accept(part.get(i), done.get(i));
      }
    }
  }

  /**
   * The data of those of the layers to which the kind applies. It may wait as {@link #map} does.
   */
  List<M> of(long storageId, Segment segment) {
    return parse(segment.layers(), load(storageId, List.of(segment), List.of(segment)));
  }

  /** A part is a run of segments whose data is in memory together. */
  private static int endOfPart(List<Segment> segments, int from) {
    int to = from;
    long bytes = 0;
    while (to < Math.min(segments.size(), from + SEGMENTS_AT_A_TIME)
        && (bytes < FILE_BYTES_AT_A_TIME || to - from < LEAST_SEGMENTS_AT_A_TIME)) {
      for (Layer layer : segments.get(to++).layers()) {
        bytes += layer.file().size();
      }
    }
    return to;
  }

  /** If some is missing, one job makes it for all the segments that are {@code ahead}. */
  private Map<Long, ByteString> load(long storageId, List<Segment> part, List<Segment> ahead) {
    List<Layer> missing = Snapshot.layersOf(part);
    Map<Long, ByteString> found = HashMap.newHashMap(missing.size());
    for (Layer layer : missing) {
      if (cache.getIfPresent(layer.id()) instanceof ByteString bytes) {
        found.put(layer.id(), bytes);
      }
    }
    BiConsumer<Layer, ByteBuffer> keep =
        (layer, bytes) -> {
          ByteString own = ByteString.copyFrom(bytes);
          found.put(layer.id(), own);
          cache.put(layer.id(), own);
        };
    missing.removeIf(layer -> found.containsKey(layer.id()) || !kind.appliesTo(layer));
    if (!missing.isEmpty()) {
      derived.forEachExisting(kind, missing, keep);
      missing.removeIf(layer -> found.containsKey(layer.id()));
    }
    if (!missing.isEmpty()) {
      derived.start(storageId, kind, Snapshot.layersOf(ahead)).ifPresent(tasks::await);
      derived.forEach(storageId, kind, missing, keep);
    }
    return found;
  }

  private List<M> parse(List<Layer> layers, Map<Long, ByteString> stored) {
    List<M> parsed = new ArrayList<>(layers.size());
    for (Layer layer : layers) {
      if (stored.get(layer.id()) instanceof ByteString bytes) {
        CodedInputStream in = bytes.newCodedInput();
        in.enableAliasing(true);
        try {
          parsed.add(parser.parseFrom(in));
        } catch (InvalidProtocolBufferException e) {
          throw new ReelhouseException(
              ErrorCode.DAMAGED_DATA,
              "%s has %s that cannot be read".formatted(layer.describe(), kind.kind()),
              e);
        }
      }
    }
    return parsed;
  }
}
