package dev.reelhouse.gateway.chroma;

import org.springframework.boot.context.properties.ConfigurationProperties;

/**
 * Calls that are meant for tests, and are off by default.
 *
 * @param triggerPanic whether {@code Debug.TriggerPanic} works
 * @param allowReset whether {@code reset} may delete every collection
 */
@ConfigurationProperties("reelhouse.chroma")
record ChromaSettings(boolean triggerPanic, boolean allowReset) {}
