package dev.reelhouse.cli.rows;

import com.google.common.base.Splitter;
import com.google.common.primitives.Longs;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags for the keys {@code windows} and {@code tolerance} of a query. */
final class WindowOptions {
  /** Above the server's limit, which it names. */
  private static final int MAX_RUN = 100_000;

  @Option(
      names = "--window",
      paramLabel = "COLUMN=OFFSETS",
      description = "Also give the column at these offsets, such as -2..0,8. May be repeated.")
  @Nullable List<String> windows;

  @Option(
      names = "--tolerance",
      paramLabel = "N",
      description = "A value in a window or a gap is null if it is more than N units old.")
  @Nullable Long tolerance;

  @Nullable Map<String, List<Long>> offsets() {
    if (windows == null) {
      return null;
    }
    Map<String, List<Long>> byColumn = new LinkedHashMap<>();
    for (String window : windows) {
      int equals = window.lastIndexOf('=');
      if (equals < 1) {
        throw invalid(window);
      }
      List<Long> offsets =
          byColumn.computeIfAbsent(window.substring(0, equals), _ -> new ArrayList<>());
      for (String run : Splitter.on(',').split(window.substring(equals + 1))) {
        List<String> ends = Splitter.on("..").trimResults().limit(2).splitToList(run);
        Long first = Longs.tryParse(ends.getFirst());
        Long last = Longs.tryParse(ends.getLast());
        if (first == null || last == null || first > last) {
          throw invalid(window);
        }
        LongStream.rangeClosed(first, last).limit(MAX_RUN).forEach(offsets::add);
      }
    }
    return byColumn;
  }

  private static ReelhouseException invalid(String window) {
    return ReelhouseException.invalid(
        "--window needs a column and whole numbers, as in /arm:Scalars:scalars=-2..0,8, not '%s'"
            .formatted(window));
  }
}
