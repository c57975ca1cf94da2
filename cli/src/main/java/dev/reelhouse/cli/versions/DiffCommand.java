package dev.reelhouse.cli.versions;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.RevisionName;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.DiffRevisionsRequest;
import dev.reelhouse.proto.versions.LayerChange;
import dev.reelhouse.proto.versions.LayerChanges;
import dev.reelhouse.proto.versions.RevisionRef;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** Compares two revisions. */
@Command(
    name = "diff",
    description = "List the layers in which two revisions, or two datasets, differ.",
    footer = {
      "  reelhouse diff episodes@3 episodes@7",
      "  reelhouse diff episodes@3",
      "  reelhouse diff train-v1 train-v2"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class DiffCommand implements Runnable {
  @Mixin ClientOptions options;

  @Parameters(
      index = "0",
      paramLabel = "FROM",
      converter = RevisionName.class,
      description = "DATASET, or DATASET@REVISION.")
  RevisionRef from;

  @Parameters(
      index = "1",
      arity = "0..1",
      paramLabel = "TO",
      converter = RevisionName.class,
      description = "Likewise (default: the newest revision of FROM).")
  @Nullable RevisionRef to;

  @Override
  public void run() {
    if (to == null && !from.hasRevision()) {
      throw ReelhouseException.invalid(
          "Name a revision, as in %s@1, or a second dataset".formatted(from.getDataset()));
    }
    RevisionRef other = to == null ? from.toBuilder().clearRevision().build() : to;
    LayerChanges.Builder all = LayerChanges.newBuilder();
    try (Client client = options.connect()) {
      client
          .versions()
          .diffRevisions(DiffRevisionsRequest.newBuilder().setFrom(from).setTo(other).build())
          .forEachRemaining(all::mergeFrom);
    }
    Output output = options.output();
    output.table(all.getChangesList().stream().map(DiffCommand::describe).toList());
    output.note(
        "Layers that differ between %s@%d and %s@%d: %d"
            .formatted(
                from.getDataset(),
                all.getFromRevision(),
                other.getDataset(),
                all.getToRevision(),
                all.getChangesCount()));
  }

  private static Map<String, @Nullable Object> describe(LayerChange change) {
    return Output.row(
        "change", change.getKind().name().toLowerCase(Locale.ROOT),
        "segment", change.getSegmentId(),
        "layer", change.getLayer(),
        "from", change.getFromUrl().isEmpty() ? null : change.getFromUrl(),
        "to", change.getToUrl().isEmpty() ? null : change.getToUrl());
  }
}
