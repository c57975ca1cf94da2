package dev.reelhouse.rrd.rows;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One recording of a query. The order of its layers does not matter.
 *
 * @param values the times to give rows for, which must ascend; null if the data decides
 */
@SuppressWarnings("ArrayRecordComponent")
public record QuerySegment(String id, List<StoredLayer> layers, long @Nullable [] values) {}
