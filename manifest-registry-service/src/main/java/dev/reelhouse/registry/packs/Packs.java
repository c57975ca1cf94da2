package dev.reelhouse.registry.packs;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.objects.ObjectCache;
import dev.reelhouse.registry.objects.ObjectsErased;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.cache.CaffeineCacheMetrics;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiPredicate;
import java.util.function.Function;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/** Reads indexes out of packs. Packs are mapped, so they take page cache and no heap. */
@Component
public final class Packs {
  /** Well under Linux's default limit of 65,530 mappings, which the collector releases late. */
  private static final int MAX_MAPPED = 16_384;

  private static final int PARALLEL_DOWNLOADS = 8;

  /** With fewer spans wanted from a remote pack, they are read on their own. */
  private static final int SPANS_WORTH_A_DOWNLOAD = 8;

  private final ManagedObjects objects;
  private final ObjectCache files;
  private final ObjectStore store;
  private final Cache<Long, ByteBuffer> mapped =
      Caffeine.newBuilder()
          .maximumSize(MAX_MAPPED)
          .expireAfterWrite(Duration.ofMinutes(30))
          .recordStats()
          .build();

  /** Spans that were read on their own from packs in S3. */
  private final Cache<PackSpan, ByteBuffer> spans;

  private final ApplicationEventPublisher events;

  Packs(
      ManagedObjects objects,
      ObjectCache files,
      ObjectStore store,
      MemoryBudget budget,
      ApplicationEventPublisher events,
      MeterRegistry meters) {
    this.objects = objects;
    this.files = files;
    this.store = store;
    this.events = events;
    spans = budget.cache("pack-spans", (span, _) -> span.bytes() + 200L);
    CaffeineCacheMetrics.monitor(meters, mapped, "packs");
  }

  /** A mapping would keep a deleted pack on the disk. */
  @EventListener(ObjectsErased.class)
  void unmapAll() {
    mapped.invalidateAll();
  }

  public PackWriter newWriter() {
    return new PackWriter(objects);
  }

  /** The index checks each page as it reads it, so any of its methods may find damage. */
  public ChunkIndex index(PackSpan span) {
    return open(span).index();
  }

  public byte[] properties(PackSpan span) {
    return open(span).properties();
  }

  /**
   * Copies a span, as storage has it now, if its checksums prove it intact. Unlike a read, it does
   * not report damage.
   */
  public Optional<PackSpan> copyIfIntact(PackSpan span, PackWriter target) {
    try {
      SpanFormat.Body body = SpanFormat.open(span, readStored(span), ReelhouseException::damaged);
      return body.hasChecksums()
          ? Optional.of(target.add(body.index(), body.properties()))
          : Optional.empty();
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.DAMAGED_DATA || isMissing(e)) {
        return Optional.empty();
      }
      throw e;
    }
  }

  /**
   * Visits the index of each item, in order. Remote packs that many items share are downloaded
   * whole, and downloads run ahead of the visitor, which returns false to stop.
   */
  public <T> void forEach(
      List<T> items, Function<T, PackSpan> spanOf, BiPredicate<T, ChunkIndex> visitor) {
    Map<Long, List<PackSpan>> remote = new LinkedHashMap<>();
    Set<Long> seen = new HashSet<>();
    for (T item : items) {
      PackSpan span = spanOf.apply(item);
      if (seen.add(span.packId()) && !isNear(span)) {
        remote.put(span.packId(), new ArrayList<>());
      }
      if (!remote.isEmpty() && remote.get(span.packId()) instanceof List<PackSpan> wanted) {
        wanted.add(span);
      }
    }
    Iterator<List<PackSpan>> ahead = List.copyOf(remote.values()).iterator();
    Map<Long, CompletableFuture<?>> started = new HashMap<>();
    boolean first = true;
    for (T item : items) {
      PackSpan span = spanOf.apply(item);
      while (started.size() < PARALLEL_DOWNLOADS && ahead.hasNext()) {
        List<PackSpan> wanted = ahead.next();
        started.put(wanted.getFirst().packId(), prefetch(wanted));
      }
      // The first span is read on its own, so that the answer starts before its pack arrives.
      CompletableFuture<?> download = first ? null : started.remove(span.packId());
      if (download != null) {
        Workers.await(download);
      }
      first = false;
      if (!visitor.test(item, index(span))) {
        return;
      }
    }
  }

  private CompletableFuture<?> prefetch(List<PackSpan> wanted) {
    if (wanted.size() >= SPANS_WORTH_A_DOWNLOAD) {
      return CompletableFuture.supplyAsync(() -> map(wanted.getFirst()), Workers.pool());
    }
    return CompletableFuture.allOf(
        wanted.stream()
            .map(span -> CompletableFuture.supplyAsync(() -> fetch(span), Workers.pool()))
            .toArray(CompletableFuture[]::new));
  }

  private boolean isNear(PackSpan span) {
    return mapped.asMap().containsKey(span.packId()) || files.has(span.pack());
  }

  private SpanFormat.Body open(PackSpan span) {
    return SpanFormat.open(span, read(span), problem -> damaged(span, problem));
  }

  private ByteBuffer read(PackSpan span) {
    ByteBuffer pack = mapped.getIfPresent(span.packId());
    if (pack == null) {
      if (!files.has(span.pack())) {
        return fetch(span);
      }
      pack = map(span);
    }
    if (span.offset() + span.bytes() > pack.limit()) {
      throw damaged(span, "it is cut short");
    }
    return pack.slice((int) span.offset(), span.bytes());
  }

  private ByteBuffer fetch(PackSpan span) {
    ByteBuffer bytes = spans.getIfPresent(span);
    if (bytes == null) {
      try {
        bytes = readStored(span);
      } catch (ReelhouseException e) {
        throw isMissing(e) ? damaged(span, "it is missing or cut short") : e;
      }
      spans.put(span, bytes);
    }
    return bytes;
  }

  private ByteBuffer readStored(PackSpan span) {
    var pack =
        new StoredObject(objects.locate(span.pack()), span.offset() + span.bytes(), "", null);
    return store.read(pack, span.offset(), span.bytes());
  }

  private ByteBuffer map(PackSpan span) {
    try (FileChannel file = FileChannel.open(files.file(span.pack()))) {
      ByteBuffer pack = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size());
      mapped.put(span.packId(), pack);
      return pack;
    } catch (NoSuchFileException _) {
      throw damaged(span, "it is missing");
    } catch (ReelhouseException e) {
      throw isMissing(e) ? damaged(span, "it is missing") : e;
    } catch (IOException e) {
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE,
          "Cannot open a pack (" + e + "): " + objects.locate(span.pack()),
          e);
    }
  }

  private static boolean isMissing(ReelhouseException e) {
    return e.code() == ErrorCode.NOT_FOUND || e.code() == ErrorCode.SOURCE_CHANGED;
  }

  /** Forgets this replica's copies, since they may be all that is damaged, and asks for repair. */
  private ReelhouseException damaged(PackSpan span, String problem) {
    mapped.invalidate(span.packId());
    spans.invalidate(span);
    files.evict(span.pack());
    events.publishEvent(new PackDamaged(span.packId()));
    return ReelhouseException.damaged(
        ("A pack of chunk indexes is damaged: %s. If its recordings are unchanged, it is being rebuilt, so try"
                + " again shortly: %s")
            .formatted(problem, objects.locate(span.pack())));
  }
}
