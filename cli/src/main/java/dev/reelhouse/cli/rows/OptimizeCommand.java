package dev.reelhouse.cli.rows;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.client.SegmentOptions;
import dev.reelhouse.cli.client.TaskProgress;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Merges small chunks. */
@Command(
    name = "optimize",
    description = "Merge small chunks into a managed copy, as a new revision with the same rows.",
    footer = {"  reelhouse optimize droid"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class OptimizeCommand implements Runnable {
  @Mixin SegmentOptions segments;
  @Mixin ClientOptions options;

  @Override
  public void run() {
    try (Client client = options.connect()) {
      RewriteReport report =
          new RewriteReport(
              TaskProgress.during(
                  client,
                  options,
                  "Optimizing",
                  () -> FlightCalls.act(client, "optimize", segments.command())));
      String sentence =
          report.layers() == 0
              ? "There is nothing to merge."
              : "Revision %d has %d chunks in place of %d."
                  .formatted(report.revision(), report.after("chunks"), report.before("chunks"));
      report.print(options.output(), sentence);
    }
  }
}
