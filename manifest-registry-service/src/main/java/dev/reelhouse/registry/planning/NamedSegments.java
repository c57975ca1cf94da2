package dev.reelhouse.registry.planning;

import com.google.common.collect.Lists;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshots;
import java.util.List;

/** Finds the segments that a request names. */
public final class NamedSegments {
  private NamedSegments() {}

  /** A request that names no segment may be about all of them. */
  public static SegmentView view(Snapshots snapshots, DatasetRef dataset, List<SegmentId> named) {
    return named.isEmpty()
        ? snapshots.newest(dataset)
        : snapshots.view(dataset, null, Lists.transform(named, SegmentId::getId));
  }

  /** For a request that must name one. */
  public static SegmentView view(Snapshots snapshots, DatasetRef dataset, SegmentId id) {
    if (!id.hasId()) {
      throw ReelhouseException.invalid("The segment id is missing");
    }
    return view(snapshots, dataset, List.of(id));
  }
}
