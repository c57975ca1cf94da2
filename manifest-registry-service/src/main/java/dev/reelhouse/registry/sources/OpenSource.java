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

  @Override
  default void close() {}
}
