package dev.reelhouse.registry.sources;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.util.Arrays;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** Counts the files of a folder that are no sources, and says what to do with the known kinds. */
public final class UnusableFiles {
  public static final int START_BYTES = 64;

  private static final int MAX_EXTENSIONS = 1000;
  private static final int EXTENSIONS_SHOWN = 8;

  private enum Kind {
    LFS_POINTER(
        "version https://git-lfs",
        "a Git LFS pointer, not the data; run `git lfs pull` in its repository"),
    SQLITE_BAG(
        "SQLite format 3",
        "a ROS 2 bag in SQLite storage; convert it to MCAP with `ros2 bag convert`",
        ".db3",
        ".db3.zstd"),
    ROS1_BAG(
        "#ROSBAG V",
        "a ROS 1 bag; convert it with `rosbags-convert --dst-storage mcap` (pip install rosbags)",
        ".bag"),
    HDF5(
        "\211HDF\r\n",
        "an HDF5 file; write it as RRD with the Rerun SDK's Hdf5Reader",
        ".h5",
        ".hdf5"),
    COMPRESSED("(\265/\375", "compressed as a whole; unpack it with `zstd -d`", ".mcap.zstd"),
    MISNAMED_MCAP("\211MCAP0", "an MCAP file, whose name must end in .mcap"),
    MISNAMED_RRD("RRF2", "a Rerun recording, whose name must end in .rrd");

    final String start;
    final String advice;

    @SuppressWarnings("ImmutableEnumChecker") // List.of is immutable.
    final List<String> extensions;

    Kind(String start, String advice, String... extensions) {
      this.start = start;
      this.advice = advice;
      this.extensions = List.of(extensions);
    }
  }

  private record Sample(String url, long count) {}

  private final Map<String, Long> countsByExtension = new HashMap<>();
  private final Map<Kind, Sample> known = new EnumMap<>(Kind.class);

  /**
   * What a file is by its first bytes, and what to do with it, as a clause that starts with "it".
   */
  public static Optional<String> explain(ObjectStore store, StoredObject file) {
    byte[] start = store.read(file, 0, (int) Math.min(START_BYTES, file.size())).array();
    return explain(file.location().toString(), start);
  }

  /** Likewise, from a file's name and its first {@link #START_BYTES}. */
  public static Optional<String> explain(String fileName, byte[] firstBytes) {
    String start = new String(firstBytes, ISO_8859_1);
    String name = fileName.toLowerCase(Locale.ROOT);
    return Arrays.stream(Kind.values())
        .filter(kind -> start.startsWith(kind.start))
        .filter(kind -> kind != Kind.MISNAMED_RRD || name.endsWith(".mcap"))
        .findFirst()
        .map(kind -> "it is " + kind.advice);
  }

  /** Counts a file, given by its path or URL. */
  public void add(String url) {
    String name = url.substring(url.lastIndexOf('/') + 1).toLowerCase(Locale.ROOT);
    int dot = name.lastIndexOf('.');
    String extension = dot > 0 ? name.substring(dot) : "without extension";
    boolean room =
        countsByExtension.size() < MAX_EXTENSIONS || countsByExtension.containsKey(extension);
    countsByExtension.merge(room ? extension : "others", 1L, Long::sum);
    for (Kind kind : Kind.values()) {
      if (kind.extensions.stream().anyMatch(name::endsWith)) {
        known.merge(kind, new Sample(url, 1), (first, _) -> new Sample(first.url, first.count + 1));
      }
    }
  }

  /** A sentence for each known kind of robot data that was counted. */
  public List<String> advice() {
    return known.entrySet().stream()
        .map(
            entry ->
                "Left out %s%s: it is %s"
                    .formatted(
                        entry.getValue().url,
                        entry.getValue().count == 1
                            ? ""
                            : " and " + (entry.getValue().count - 1) + " more like it",
                        entry.getKey().advice))
        .toList();
  }

  /** What a folder held, for one that has nothing usable. */
  public String describe() {
    if (countsByExtension.isEmpty()) {
      return "It holds no files";
    }
    String counts =
        countsByExtension.entrySet().stream()
            .sorted(
                Map.Entry.<String, Long>comparingByValue(Comparator.reverseOrder())
                    .thenComparing(Map.Entry.comparingByKey()))
            .limit(EXTENSIONS_SHOWN)
            .map(entry -> entry.getValue() + " " + entry.getKey())
            .collect(Collectors.joining(", "));
    return "Its files: "
        + counts
        + (countsByExtension.size() > EXTENSIONS_SHOWN ? " and other kinds" : "")
        + advice().stream().map(sentence -> ". " + sentence).collect(Collectors.joining());
  }
}
