package dev.reelhouse.signals.checks;

import org.jspecify.annotations.Nullable;

/**
 * A fault in a segment. Both ends are included.
 *
 * @param column null if it is about the whole segment
 */
public record Finding(Check check, @Nullable String column, long start, long end, String detail) {}
