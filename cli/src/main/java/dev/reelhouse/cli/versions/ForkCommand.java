package dev.reelhouse.cli.versions;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.RevisionName;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.ForkDatasetRequest;
import dev.reelhouse.proto.versions.ForkSummary;
import dev.reelhouse.proto.versions.RevisionRef;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Makes a fork. */
@Command(
    name = "fork",
    description = "Make a dataset out of some or all of another. They share their recordings.",
    footer = {
      "  reelhouse fork episodes train-v1 --frozen",
      "  reelhouse fork episodes picked --revision 3 --segments ids.csv"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class ForkCommand implements Runnable {
  @Mixin ClientOptions options;

  @Parameters(index = "0", paramLabel = "SOURCE", converter = RevisionName.class)
  RevisionRef source;

  @Parameters(index = "1", paramLabel = "NAME")
  String name;

  @Option(
      names = "--revision",
      paramLabel = "N",
      description = "Fork this revision (default: the newest).")
  @Nullable Long revision;

  @Option(
      names = "--where",
      paramLabel = "EXPR",
      description = "Take the segments that pass this filter over the segment table.")
  @Nullable String where;

  @Option(
      names = "--segments",
      paramLabel = "FILE",
      description =
          "Take the segments that this text, CSV or JSON file lists. - is standard input.")
  @Nullable Path segments;

  @Option(
      names = "--frozen",
      description = "Make the fork refuse every write, and every changed byte.")
  boolean frozen;

  @Option(
      names = "--copy",
      description = "With --frozen, copy the recordings into managed storage.")
  boolean copy;

  @Override
  public void run() {
    ForkDatasetRequest.Builder request =
        ForkDatasetRequest.newBuilder()
            .setSource(source)
            .setName(name)
            .setFrozen(frozen)
            .setCopy(copy);
    if (revision != null) {
      if (source.hasRevision()) {
        throw ReelhouseException.invalid("Give the revision once: after @, or with --revision");
      }
      request.getSourceBuilder().setRevision(revision);
    }
    if (where != null) {
      // An unset shell variable must not quietly select everything.
      if (where.isBlank()) {
        throw ReelhouseException.invalid("--where is empty");
      }
      request.setWhere(where);
    }
    if (segments != null) {
      request.addAllSegmentIds(SegmentList.read(segments));
    }
    try (Client client = options.connect()) {
      ForkSummary fork =
          TaskProgress.during(
              client, options, "Forking", () -> client.versions().forkDataset(request.build()));
      options
          .output()
          .result(
              "Forked %s@%d as '%s'%s. Layers: %d%s"
                  .formatted(
                      source.getDataset(),
                      fork.getSourceRevision(),
                      name,
                      frozen ? ", frozen" : "",
                      fork.getLayers(),
                      copy ? ", copied: " + fork.getLayersCopied() : ""),
              Output.row(
                  "name",
                  name,
                  "source_revision",
                  fork.getSourceRevision(),
                  "layers",
                  fork.getLayers(),
                  "layers_copied",
                  fork.getLayersCopied(),
                  "frozen",
                  frozen));
    }
  }
}
