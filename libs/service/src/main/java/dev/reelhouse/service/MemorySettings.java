package dev.reelhouse.service;

import dev.reelhouse.common.memory.MemoryBudget.Shares;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * How the heap is divided. {@link Shares} describes the three fractions, and has their defaults.
 *
 * @param maxWait how long a call waits for memory before it gets {@code RESOURCE_EXHAUSTED}
 */
@ConfigurationProperties("reelhouse.memory")
record MemorySettings(
    @Nullable Double work,
    @Nullable Double caches,
    @Nullable Double headroom,
    @DefaultValue("30s") Duration maxWait) {

  Shares shares() {
    return new Shares(
        work == null ? Shares.DEFAULT.work() : work,
        caches == null ? Shares.DEFAULT.caches() : caches,
        headroom == null ? Shares.DEFAULT.headroom() : headroom);
  }
}
