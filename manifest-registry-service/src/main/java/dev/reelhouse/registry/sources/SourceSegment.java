package dev.reelhouse.registry.sources;

/**
 * What becomes one segment.
 *
 * @param part its name within the source, such as {@code episode_000007}, which ends the segment's
 *     id; empty if the source is one segment
 * @param identity changes when its data does, but not when the source grows or moves
 * @param bytes roughly how much a conversion reads
 */
public record SourceSegment(String part, String identity, long bytes) {}
