package dev.reelhouse.registry.mcap;

import java.nio.file.Path;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * The {@code rerun} program. Its limits hold for each run, which converts one piece.
 *
 * @param path null to look on {@code PATH}
 */
@ConfigurationProperties("reelhouse.rerun")
record RerunSettings(
    @Nullable Path path,
    @DefaultValue("5m") Duration timeLimit,
    @DefaultValue("2GB") DataSize memoryLimit) {}
