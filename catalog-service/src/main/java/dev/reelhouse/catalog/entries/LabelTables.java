package dev.reelhouse.catalog.entries;

import dev.reelhouse.common.Tuid;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The SDK keeps a dataset's spans and curations in tables whose names hold the dataset's id. */
final class LabelTables {
  private static final Pattern NAME =
      Pattern.compile("spans\\.dataset_([0-9a-f]{32})|curation_([0-9a-f]{32})_[0-9a-f]{64}");

  private LabelTables() {}

  static String spansName(Tuid dataset) {
    return ("spans.dataset_" + dataset).toLowerCase(Locale.ROOT);
  }

  /** What the names of a dataset's curations start with. */
  static String curationPrefix(Tuid dataset) {
    return ("curation_" + dataset + "_").toLowerCase(Locale.ROOT);
  }

  /** The id of the dataset that a table of this name labels. */
  static Optional<Tuid> datasetOf(String tableName) {
    Matcher name = NAME.matcher(tableName);
    return name.matches()
        ? Optional.of(Tuid.parse(name.group(name.group(1) != null ? 1 : 2)))
        : Optional.empty();
  }
}
