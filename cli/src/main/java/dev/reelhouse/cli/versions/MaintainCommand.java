package dev.reelhouse.cli.versions;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.ExitCodes;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.proto.versions.MaintenanceReport;
import dev.reelhouse.service.UpkeepSettings;
import java.time.Instant;
import java.time.LocalDate;
import java.time.ZoneOffset;
import java.time.format.DateTimeParseException;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Runs maintenance now. */
@Command(
    name = "maintain",
    description =
        "Compact, and clean up what the server no longer keeps. It also does so by itself.",
    footer = {"  reelhouse maintain", "  reelhouse maintain episodes --cleanup-before 2026-06-01"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class MaintainCommand implements Callable<Integer> {
  @Mixin ClientOptions options;

  @Parameters(
      arity = "0..1",
      paramLabel = "ENTRY",
      description = "A dataset or a table (default: everything).")
  @Nullable String entry;

  @Option(
      names = "--cleanup-before",
      paramLabel = "TIME",
      description =
          "Drop for good what was replaced before this UTC date or ISO 8601 time. The last hour is always kept.")
  @Nullable String cleanupBefore;

  @Option(
      names = "--unsafe-allow-recent-cleanup",
      description = "Do not keep the last hour. Reads that are under way may fail.")
  boolean unsafe;

  @Override
  public Integer call() {
    MaintainRequest.Builder request =
        UpkeepSettings.ROUTINE.toBuilder()
            .setOptimizeIndexes(true)
            .setUnsafeAllowRecentCleanup(unsafe);
    if (cleanupBefore != null) {
      Instant time = parseTime(cleanupBefore);
      request.getCleanupBeforeBuilder().setSeconds(time.getEpochSecond()).setNanos(time.getNano());
    }
    try (Client client = options.connect()) {
      MaintenanceReport report =
          TaskProgress.during(
              client,
              options,
              "Maintaining",
              () ->
                  entry == null
                      ? client.versions().maintainAll(request.build())
                      : client.versions().maintainEntry(request.setEntry(entry).build()));
      Output output = options.output();
      report.getLinesList().forEach(output::note);
      report.getFailuresList().forEach(failure -> output.note("Failed: " + failure));
      boolean done = report.getFailuresCount() == 0;
      output.result(
          done ? "Done" : "Not all was done",
          Output.row("report", report.getLinesList(), "failures", report.getFailuresList()));
      return done ? 0 : ExitCodes.FAILED;
    }
  }

  private static Instant parseTime(String text) {
    try {
      return text.contains("T")
          ? java.time.OffsetDateTime.parse(text).toInstant()
          : LocalDate.parse(text).atStartOfDay().toInstant(ZoneOffset.UTC);
    } catch (DateTimeParseException e) {
      throw ReelhouseException.invalid(
          "--cleanup-before must look like 2026-06-01 or 2026-06-01T12:00:00Z, but is '"
              + text
              + "'");
    }
  }
}
