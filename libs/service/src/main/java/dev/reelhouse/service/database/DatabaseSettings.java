package dev.reelhouse.service.database;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * How long PostgreSQL works on a statement. Migrations have no limit.
 *
 * @param lockTimeout how long a statement waits for a lock that a live process holds
 */
@ConfigurationProperties("reelhouse")
record DatabaseSettings(
    @DefaultValue("2m") Duration lockTimeout, @DefaultValue("30m") Duration statementTimeout) {}
