package dev.reelhouse.cli.rows;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.client.SegmentOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.util.unit.DataSize;
import picocli.CommandLine.ArgGroup;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Drops old rows. */
@Command(
    name = "gc",
    description = {
      "Drop a dataset's oldest rows, by when they were recorded, as a new revision.",
      "Static data stays. Source files are not touched."
    },
    footer = {
      "  reelhouse gc droid --max-size 10GB --dry-run",
      "  reelhouse gc droid --before 2026-03-01"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class GcCommand implements Runnable {
  static final class Target {
    @Option(
        names = "--max-size",
        paramLabel = "SIZE",
        converter = Size.class,
        description = "Down to this uncompressed size, such as 500MB.")
    @Nullable Long maxBytes;

    @Option(
        names = "--fraction",
        paramLabel = "F",
        description = "This share of the bytes, from 0 to 1.")
    @Nullable Double fraction;

    @Option(
        names = "--before",
        paramLabel = "DATE",
        converter = Date.class,
        description = "What was recorded before 2026-03-01 (UTC), or 2026-03-01T12:00:00Z.")
    @Nullable String before;
  }

  static final class Size implements ITypeConverter<Long> {
    @Override
    public Long convert(String text) {
      return DataSize.parse(text.toUpperCase(Locale.ROOT).replace("IB", "B")).toBytes();
    }
  }

  static final class Date implements ITypeConverter<String> {
    @Override
    public String convert(String text) {
      return text.contains("T")
          ? text
          : LocalDate.parse(text).atStartOfDay().toInstant(ZoneOffset.UTC).toString();
    }
  }

  @Mixin SegmentOptions segments;
  @Mixin ClientOptions options;

  @ArgGroup(multiplicity = "1")
  Target target;

  @Option(
      names = "--protect-latest",
      paramLabel = "N",
      description = "Keep each component's N latest cells on each timeline (default: 1).")
  @Nullable Long protectLatest;

  @Option(
      names = "--timeline",
      paramLabel = "NAME",
      description = "The timestamp timeline to go by (default: each segment's fullest).")
  @Nullable String timeline;

  @Option(names = "--by-row-id", description = "Go by when rows were logged or converted.")
  boolean byRowId;

  @Option(names = "--dry-run", description = "Say what would go, and change nothing.")
  boolean dryRun;

  @Override
  public void run() {
    if (target.fraction != null && !Double.isFinite(target.fraction)) {
      throw ReelhouseException.invalid("--fraction needs a number from 0 to 1");
    }
    Map<String, @Nullable Object> command =
        segments.command(
            "max_bytes", target.maxBytes,
            "fraction", target.fraction,
            "before", target.before,
            "timeline", timeline,
            "by_row_id", byRowId,
            "protect_latest", protectLatest,
            "dry_run", dryRun);
    try (Client client = options.connect()) {
      RewriteReport report =
          new RewriteReport(
              TaskProgress.during(
                  client, options, "Dropping rows", () -> FlightCalls.act(client, "gc", command)));
      String sentence =
          "%s %d of %d rows, from %s down to %s."
              .formatted(
                  dryRun ? "This would drop" : "Revision " + report.revision() + " drops",
                  report.before("rows") - report.after("rows"),
                  report.before("rows"),
                  new Output.Bytes(report.before("bytes")),
                  new Output.Bytes(report.after("bytes")));
      report.print(options.output(), report.layers() == 0 ? "There is nothing to drop." : sentence);
    }
  }
}
