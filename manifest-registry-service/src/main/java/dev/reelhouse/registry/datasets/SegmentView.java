package dev.reelhouse.registry.datasets;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.util.Collection;
import java.util.List;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeSet;

/**
 * One revision of a dataset, with all its columns, and at least the segments that were asked for.
 * Only a {@link Snapshot} is sure to have every segment.
 */
public interface SegmentView {
  Head head();

  /** The dataset's schema. */
  MergedColumns columns();

  NavigableMap<String, Segment> segments();

  /** The segments with these ids that exist, each once, by id. */
  default List<Segment> segments(Collection<String> ids) {
    return new TreeSet<>(ids).stream().map(segments()::get).filter(Objects::nonNull).toList();
  }

  default long revision() {
    return head().revision();
  }

  default Segment segment(String id) {
    Segment segment = segments().get(id);
    if (segment == null) {
      throw ReelhouseException.notFound("The dataset has no segment '" + id + "'");
    }
    return segment;
  }

  /** Refuses a client that would file this dataset's chunks under the wrong segments. */
  default void checkClient(int protocolLevel) {
    if (protocolLevel < head().requiredProtocolLevel()) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          "this dataset requires Rerun 0.44 or newer, because a segment's id is not that of its"
              + " recording: upgrade the SDK or viewer (required protocol level: %d, client: %d)"
                  .formatted(head().requiredProtocolLevel(), protocolLevel));
    }
  }
}
