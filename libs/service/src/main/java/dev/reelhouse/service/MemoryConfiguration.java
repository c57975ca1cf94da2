package dev.reelhouse.service;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import io.grpc.Context;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import io.micrometer.core.instrument.binder.cache.CaffeineCacheMetrics;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** The JVM's one memory budget, and its gauges. The services of {@code serve} share it. */
@Configuration(proxyBeanMethods = false)
@EnableConfigurationProperties(MemorySettings.class)
class MemoryConfiguration {
  @Bean
  MemoryBudget memoryBudget(MemorySettings settings, MeterRegistry meters) {
    MemoryBudget budget =
        new MemoryBudget(
            MemoryBudget.jvmHeapBytes(),
            settings.shares(),
            settings.maxWait(),
            () -> Context.current().isCancelled(),
            new Gauges(meters));
    meters.gauge("reelhouse.memory.work.limit.bytes", budget, MemoryBudget::workBytes);
    meters.gauge("reelhouse.memory.cache.limit.bytes", budget, MemoryBudget::cacheLimitBytes);
    meters.gauge("reelhouse.memory.waiting", budget, MemoryBudget::waiting);
    return budget;
  }

  private record Gauges(MeterRegistry meters) implements MemoryBudget.Observer {
    @Override
    public void accountOpened(MemoryAccount account) {
      meters.gauge(
          "reelhouse.memory.reserved.bytes",
          Tags.of("account", account.name()),
          account,
          MemoryAccount::reservedBytes);
    }

    @Override
    public void cacheCreated(String name, Cache<?, ?> cache) {
      CaffeineCacheMetrics.monitor(meters, cache, name);
      meters.gauge(
          "reelhouse.memory.cached.bytes",
          Tags.of("cache", name),
          cache,
          held -> held.policy().eviction().orElseThrow().weightedSize().orElseThrow());
    }
  }
}
