package dev.reelhouse.catalog.entries;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.service.Scope;
import java.util.regex.Pattern;

/** The rules for names. Clients apply them to replies too, where one bad name fails a listing. */
final class EntryNames {
  private static final Pattern VALID = Pattern.compile("[A-Za-z0-9 _.:\\[\\]-]{1,180}");
  private static final String BLUEPRINT_PREFIX = "__bp_";
  private static final String ASSET_PREFIX = "__as_";
  private static final int MAX_SEGMENT_ID_CHARS = 4096;

  private EntryNames() {}

  static String check(String name) {
    if (!VALID.matcher(name).matches()) {
      throw ReelhouseException.invalid(
          "A name must be 1 to 180 ASCII letters, digits, spaces or _ - . [ ] : but is '%s'"
              .formatted(name));
    }
    return name;
  }

  /** Checks a name that a caller wants to give to an entry. */
  static String checkNew(String name) {
    Scope.current().checkCovers(name);
    if (name.startsWith(BLUEPRINT_PREFIX) || name.startsWith(ASSET_PREFIX)) {
      throw ReelhouseException.invalid(
          "Names that start with %s or %s are kept for hidden datasets: '%s'"
              .formatted(BLUEPRINT_PREFIX, ASSET_PREFIX, name));
    }
    return check(name);
  }

  static String hidden(Kind kind, Tuid owner) {
    return (kind == Kind.BLUEPRINT_DATASET ? BLUEPRINT_PREFIX : ASSET_PREFIX) + owner;
  }

  static String checkSegmentId(SegmentId segment) {
    String id = segment.getId();
    if (id.isEmpty() || id.length() > MAX_SEGMENT_ID_CHARS || id.indexOf('\0') >= 0) {
      throw ReelhouseException.invalid(
          "A default blueprint's segment id must be 1 to %d characters, none of them NUL"
              .formatted(MAX_SEGMENT_ID_CHARS));
    }
    return id;
  }
}
