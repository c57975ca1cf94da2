package dev.reelhouse.registry.sources;

import java.util.List;

/** A source as it was when it was opened. One thread uses it at a time. */
public interface OpenSource extends AutoCloseable {
  /** Its segments, in the order in which they are best converted. A conversion does not ask. */
  List<SourceSegment> segments();

  /**
   * Writes one segment, in chunks of about a megabyte, with its properties. A failure that is the
   * segment's own is a {@code ReelhouseException}, and the source's other segments go on.
   */
  void convert(String part, Conversion conversion);

  /**
   * Whether a segment has changed in a way that its identity does not show.
   *
   * @param receipt what its conversion gave to {@link Conversion#keepReceipt}
   */
  default boolean wasEdited(String part, String receipt, TopicSelection topics) {
    return false;
  }

  @Override
  default void close() {}
}
