package dev.reelhouse.collections;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.apache.lucene.index.FilterMergePolicy;
import org.apache.lucene.index.MergePolicy;
import org.apache.lucene.index.MergeTrigger;
import org.apache.lucene.index.SegmentCommitInfo;
import org.apache.lucene.index.SegmentInfos;
import org.apache.lucene.index.TieredMergePolicy;

/** Merge policies. Each writes a segment as one file, since every file is a stored object. */
final class MergePolicies {
  private MergePolicies() {}

  /** Tiered merging among the segments that pass a test. It leaves the others alone. */
  static MergePolicy among(Predicate<SegmentCommitInfo> mergeable) {
    return new FilterMergePolicy(tiered()) {
      @Override
      public MergeSpecification findMerges(
          MergeTrigger trigger, SegmentInfos segments, MergeContext context) throws IOException {
        var chosen = new SegmentInfos(segments.getIndexCreatedVersionMajor());
        chosen.addAll(segments.asList().stream().filter(mergeable).toList());
        return in.findMerges(trigger, chosen, context);
      }
    };
  }

  /** Merges the segments of these ids into one. */
  static MergePolicy exactly(Set<String> ids) {
    return new FilterMergePolicy(tiered()) {
      @Override
      public MergeSpecification findMerges(
          MergeTrigger trigger, SegmentInfos segments, MergeContext context) {
        MergeSpecification merges = new MergeSpecification();
        List<SegmentCommitInfo> group =
            segments.asList().stream().filter(s -> ids.contains(LuceneSegments.id(s))).toList();
        if (!group.isEmpty()) {
          merges.add(new OneMerge(group));
        }
        return merges;
      }
    };
  }

  private static MergePolicy tiered() {
    var policy =
        new TieredMergePolicy()
            .setSegmentsPerTier(4)
            .setFloorSegmentMB(2)
            .setMaxMergedSegmentMB(2_048);
    policy.setNoCFSRatio(1);
    return policy;
  }
}
