package dev.reelhouse.registry.watches;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * Settings of watches.
 *
 * @param interval the least time between two polls of a prefix
 * @param settle how long a file without a footer must stay as it is before it is registered
 */
@ConfigurationProperties("reelhouse.watch")
record WatchSettings(@DefaultValue("5s") Duration interval, @DefaultValue("30s") Duration settle) {}
