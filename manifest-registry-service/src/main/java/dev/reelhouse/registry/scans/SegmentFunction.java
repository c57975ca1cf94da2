package dev.reelhouse.registry.scans;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.registry.datasets.Snapshot;

/** A function in filters on the segment table. Every bean of this type is asked. */
public interface SegmentFunction {
  boolean answers(Operand.Call call);

  /**
   * A column of any name and type, with a row for each of the snapshot's segments in their order.
   * It is called outside a transaction, and may wait for a job.
   */
  Column evaluate(Snapshot snapshot, Operand.Call call);
}
