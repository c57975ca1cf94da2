package dev.reelhouse.catalog.entries;

import dev.reelhouse.common.Tuid;
import java.util.Set;
import java.util.function.Consumer;

/** Copies a span table or a curation for a fork. The tables' package implements it. */
public interface LabelCopier {
  /**
   * Makes a table of the rows of some segments, unless the source has no column of segment ids.
   *
   * @param created hears of the new table before it is filled
   */
  void copy(Entry source, String name, Tuid fork, Set<String> segmentIds, Consumer<Entry> created);
}
