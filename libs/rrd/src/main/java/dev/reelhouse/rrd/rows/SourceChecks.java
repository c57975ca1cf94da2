package dev.reelhouse.rrd.rows;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.time.Duration;

/** Keeps cached chunks from outliving their file, by looking at that file every few seconds. */
final class SourceChecks {
  private static final Duration TRUSTED_FOR = Duration.ofSeconds(2);
  private static final int MAX_LAYERS = 20_000;

  /** The layers whose files were lately found unchanged. */
  private final Cache<Long, Boolean> confirmed =
      Caffeine.newBuilder()
          .expireAfterWrite(TRUSTED_FOR)
          .maximumSize(MAX_LAYERS)
          .executor(Runnable::run)
          .build();

  /** Notes that the layer's file has just given the chunks that were expected of it. */
  void confirm(StoredLayer layer) {
    confirmed.put(layer.id(), true);
  }

  boolean isDue(StoredLayer layer) {
    return confirmed.getIfPresent(layer.id()) == null;
  }

  /** Fails as a read would if the layer's file has changed or gone. */
  void check(StoredLayer layer) {
    if (isDue(layer)) {
      layer.file().checkUnchanged(layer.store());
      confirm(layer);
    }
  }
}
