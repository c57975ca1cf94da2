package dev.reelhouse.cli.sources;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.ExitCodes;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.versions.RefreshDatasetRequest;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.storage.Location;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ArgGroup;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Accepts files that were touched, copied or moved. */
@Command(
    name = "refresh",
    description =
        "Accept files that were touched, copied or moved, if they still match. Convert changed MCAP and LeRobot sources again.",
    footer = {
      "  reelhouse refresh episodes",
      "  reelhouse refresh episodes --from /mnt/old --to s3://bucket/episodes"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class RefreshCommand implements Callable<Integer> {
  @Mixin ClientOptions options;

  @Parameters(paramLabel = "DATASET")
  String dataset;

  @Option(
      names = "--copy",
      description = "Then copy the recordings of a frozen fork into managed storage.")
  boolean copy;

  @ArgGroup(exclusive = false)
  @Nullable Move move;

  @SuppressWarnings("NullAway.Init") // picocli sets the fields.
  static final class Move {
    @Option(
        names = "--from",
        required = true,
        paramLabel = "PREFIX",
        description = "The folder or prefix that the files were in.")
    String from;

    @Option(
        names = "--to",
        required = true,
        paramLabel = "PREFIX",
        description = "The one that they are in now.")
    String to;
  }

  @Override
  public Integer call() {
    RefreshDatasetRequest.Builder request =
        RefreshDatasetRequest.newBuilder().setDataset(dataset).setCopy(copy);
    if (move != null) {
      request
          .setFromPrefix(Location.ofPathOrUrl(move.from).toString())
          .setToPrefix(Location.ofPathOrUrl(move.to).toString());
    }
    try (Client client = options.connect()) {
      RefreshReport report =
          TaskProgress.during(
              client,
              options,
              "Refreshing",
              () -> client.versions().refreshDataset(request.build()));
      Output output = options.output();
      report.getProblemsList().forEach(output::note);
      output.result(
          "Layers refreshed: %d, unchanged: %d, refused: %d%s. '%s' is at revision %d"
              .formatted(
                  report.getRefreshed(),
                  report.getUnchanged(),
                  report.getRefused(),
                  copy ? ", copied: " + report.getCopied() : "",
                  dataset,
                  report.getRevision()),
          Output.row(
              "revision", report.getRevision(),
              "refreshed", report.getRefreshed(),
              "unchanged", report.getUnchanged(),
              "refused", report.getRefused(),
              "copied", report.getCopied(),
              "problems", report.getProblemsList()));
      return report.getRefused() == 0 ? 0 : ExitCodes.FAILED;
    }
  }
}
