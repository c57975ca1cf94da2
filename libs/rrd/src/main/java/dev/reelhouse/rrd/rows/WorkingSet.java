package dev.reelhouse.rrd.rows;

import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.Chunk;
import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The chunks that one query used last. The shared cache may turn a chunk away, so they are held
 * here too, but softly: a query whose client has stalled must not keep memory from the others.
 */
final class WorkingSet {
  private static final int READERS = 8;
  private static final long READ_BYTES = 2 << 20;

  private record Held(SoftReference<DecodedChunk> chunk, int weight) {}

  final QueryMemory reserved;
  private final ChunkCache cache;
  private final long windowBytes;
  private final long maxBytes;
  private final LinkedHashMap<ChunkRef.Key, Held> held = new LinkedHashMap<>(64, 0.75f, true);
  private long bytes;
  private long largeBytes;

  WorkingSet(ChunkCache cache, QueryLimits limits, QueryMemory reserved) {
    this.reserved = reserved;
    windowBytes = limits.windowBytes();
    this.cache = cache;
    maxBytes = 4 * limits.windowBytes();
  }

  DecodedChunk get(ChunkRef ref) {
    DecodedChunk chunk = find(ref);
    if (chunk == null) {
      reserveToRead(List.of(ref));
      chunk = read(List.of(ref)).getFirst();
      hold(ref, chunk);
      reserve(0, 0);
    }
    return chunk;
  }

  /** Whether {@link #get} would need no read. */
  boolean holds(ChunkRef ref) {
    return held.containsKey(ref.key());
  }

  long windowBytes() {
    return windowBytes;
  }

  /** Brings chunks into memory with few reads, several at a time. */
  void prefetch(Collection<ChunkRef> refs) {
    checkSources(refs);
    List<ChunkRef> missing = new ArrayList<>();
    for (ChunkRef ref : refs) {
      if (find(ref) == null) {
        missing.add(ref);
      }
    }
    if (missing.isEmpty()) {
      return;
    }
    reserveToRead(missing);
    missing.sort(
        Comparator.comparingLong((ChunkRef ref) -> ref.layer().id())
            .thenComparingInt(ChunkRef::chunk));
    List<List<ChunkRef>> reads = new ArrayList<>();
    long size = 0;
    for (ChunkRef ref : missing) {
      if (reads.isEmpty()
          || size >= READ_BYTES
          || reads.getLast().getLast().layer().id() != ref.layer().id()) {
        reads.add(new ArrayList<>());
        size = 0;
      }
      reads.getLast().add(ref);
      size += ref.weight();
    }
    Workers.forEach(
        reads,
        READERS,
        group -> {
          List<DecodedChunk> chunks = read(group);
          synchronized (held) {
            for (int i = 0; i < group.size(); i++) {
              hold(group.get(i), chunks.get(i));
            }
          }
        });
    reserve(0, 0);
  }

  /** Makes the checks that {@link #find} would make one by one, as each may be a request to S3. */
  private void checkSources(Collection<ChunkRef> refs) {
    Map<Long, StoredLayer> due = new HashMap<>();
    for (ChunkRef ref : refs) {
      if (cache.sources.isDue(ref.layer()) && cache.chunks.asMap().containsKey(ref.key())) {
        due.put(ref.layer().id(), ref.layer());
      }
    }
    if (!due.isEmpty()) {
      Workers.forEach(List.copyOf(due.values()), READERS, cache.sources::check);
    }
  }

  /** Lets go of a chunk that the query is done with. It is read again if that was wrong. */
  void release(ChunkRef ref) {
    Held gone = held.remove(ref.key());
    if (gone != null) {
      count(gone.weight, -1);
    }
  }

  void releaseAll() {
    dropOldest(0, 0);
  }

  private void reserveToRead(List<ChunkRef> refs) {
    LongSummaryStatistics sizes = refs.stream().mapToLong(ChunkRef::readBytes).summaryStatistics();
    dropOldest(maxBytes - refs.stream().mapToLong(ChunkRef::weight).sum(), 0);
    reserve(sizes.getSum(), sizes.getMax());
  }

  /** Of ordinary chunks, only one window counts: the garbage collector may take the older ones. */
  private void reserve(long readingBytes, long largestReadBytes) {
    reserved.useChunks(
        Math.min(bytes - largeBytes, windowBytes), largeBytes, readingBytes, largestReadBytes);
  }

  private @Nullable DecodedChunk find(ChunkRef ref) {
    Held own = held.get(ref.key());
    DecodedChunk chunk = own == null ? null : own.chunk.get();
    if (chunk == null) {
      chunk = cache.chunks.getIfPresent(ref.key());
      if (chunk != null) {
        cache.sources.check(ref.layer());
        hold(ref, chunk);
        reserve(0, 0);
      }
    }
    return chunk;
  }

  private List<DecodedChunk> read(List<ChunkRef> refs) {
    List<ArrowMsg> messages =
        refs.getFirst().layer().read(refs.stream().map(ChunkRef::chunk).toList());
    List<DecodedChunk> decoded = new ArrayList<>(refs.size());
    for (ChunkRef ref : refs) {
      ArrowMsg message = messages.get(decoded.size());
      Chunk chunk = ref.layer().checked(() -> Chunk.decode(message));
      ref.layer().checkId(ref.chunk(), chunk);
      decoded.add(new DecodedChunk(chunk, ref.weight()));
      cache.chunks.put(ref.key(), decoded.getLast());
    }
    cache.sources.confirm(refs.getFirst().layer());
    return decoded;
  }

  private void hold(ChunkRef ref, DecodedChunk chunk) {
    Held earlier = held.put(ref.key(), new Held(new SoftReference<>(chunk), chunk.weight()));
    if (earlier == null) {
      count(chunk.weight(), 1);
    }
    dropOldest(maxBytes, 1);
  }

  private void dropOldest(long untilBytes, int keepChunks) {
    while (bytes > untilBytes && held.size() > keepChunks) {
      count(held.pollFirstEntry().getValue().weight, -1);
    }
  }

  private void count(long weight, int sign) {
    bytes += sign * weight;
    largeBytes += weight > QueryMemory.LARGE_BYTES ? sign * weight : 0;
  }
}
