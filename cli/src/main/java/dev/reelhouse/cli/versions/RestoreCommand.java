package dev.reelhouse.cli.versions;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.versions.RestoreRevisionRequest;
import dev.reelhouse.proto.versions.RevisionSummary;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** Makes an old revision the head. */
@Command(
    name = "restore",
    description = "Make a new revision of a dataset or table that holds what an old one held.",
    footer = "  reelhouse restore episodes 3")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class RestoreCommand implements Runnable {
  @Mixin ClientOptions options;

  @Parameters(index = "0", paramLabel = "ENTRY")
  String dataset;

  @Parameters(index = "1", paramLabel = "REVISION")
  long revision;

  @Override
  public void run() {
    try (Client client = options.connect()) {
      RevisionSummary made =
          client
              .versions()
              .restoreRevision(
                  RestoreRevisionRequest.newBuilder()
                      .setDataset(dataset)
                      .setRevision(revision)
                      .build());
      if (made.hasRows()) {
        options
            .output()
            .result(
                "Restored version %d as version %d. Rows: %d"
                    .formatted(revision, made.getRevision(), made.getRows()),
                Output.row("revision", made.getRevision(), "rows", made.getRows()));
        return;
      }
      options
          .output()
          .result(
              made.getLayersAdded() + made.getLayersRemoved() == 0
                  ? "'%s' already holds what revision %d held".formatted(dataset, revision)
                  : "Restored revision %d as revision %d. Layers added: %d, removed: %d"
                      .formatted(
                          revision,
                          made.getRevision(),
                          made.getLayersAdded(),
                          made.getLayersRemoved()),
              Output.row(
                  "revision",
                  made.getRevision(),
                  "added",
                  made.getLayersAdded(),
                  "removed",
                  made.getLayersRemoved()));
    }
  }
}
