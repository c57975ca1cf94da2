package dev.reelhouse.registry.rows;

import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.unit.DataSize;

/**
 * Settings of {@code optimize} and {@code gc}.
 *
 * @param batchSize about how much one commit rewrites, and so what a crash can cost
 */
@ConfigurationProperties("reelhouse.rewrite")
record RewriteSettings(@DefaultValue("256MB") DataSize batchSize) {}
