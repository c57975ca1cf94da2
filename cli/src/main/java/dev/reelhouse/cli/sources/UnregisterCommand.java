package dev.reelhouse.cli.sources;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.browse.ListSegmentsRequest;
import dev.reelhouse.proto.browse.SegmentRow;
import dev.reelhouse.proto.cloud.UnregisterFromDatasetRequest;
import dev.reelhouse.proto.common.SegmentId;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Removes layers. It looks first, because the server passes over a name that it does not know. */
@Command(
    name = "unregister",
    description = "Remove segments or layers from a dataset. Their files stay.",
    footer = {
      "  reelhouse unregister droid episode_7 episode_9",
      "  reelhouse unregister droid --layer labels",
      "  reelhouse unregister droid --where 'rerun_num_chunks < 3' --dry-run"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class UnregisterCommand implements Runnable {
  @Parameters(index = "0", paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Parameters(index = "1..*", paramLabel = "SEGMENT", description = "Only these segments.")
  List<String> segments = new ArrayList<>();

  @Option(names = "--where", paramLabel = "FILTER", description = "Only the segments that match.")
  String filter = "";

  @Option(names = "--layer", paramLabel = "NAME", description = "Only this layer. Repeatable.")
  List<String> layers = new ArrayList<>();

  @Option(names = "--dry-run", description = "Say what would be removed, and remove nothing.")
  boolean dryRun;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    if (segments.isEmpty() && layers.isEmpty() && filter.isBlank()) {
      throw ReelhouseException.invalid("Say what to remove: segments, --where or --layer");
    }
    var removal = UnregisterFromDatasetRequest.newBuilder().addAllLayersToDrop(layers);
    long removed = 0;
    try (Client client = options.connect()) {
      var request =
          ListSegmentsRequest.newBuilder()
              .addAllSegmentIds(segments)
              .setFilter(filter)
              .addColumns("rerun_num_chunks");
      for (var pages = client.browse(dataset).listSegments(request.build()); pages.hasNext(); ) {
        for (SegmentRow segment : pages.next().getSegmentsList()) {
          long chosen =
              segment.getLayersList().stream()
                  .filter(layer -> layers.isEmpty() || layers.contains(layer.getName()))
                  .count();
          if (chosen > 0) {
            removed += chosen;
            removal.addSegmentsToDropBuilder().setId(segment.getId());
          }
        }
      }
      if (removed == 0) {
        throw ReelhouseException.notFound("Nothing in '" + dataset + "' matches");
      }
      if (!dryRun) {
        client.cloud(dataset).unregisterFromDataset(removal.build()).forEachRemaining(_ -> {});
      }
    }
    List<String> ids = removal.getSegmentsToDropList().stream().map(SegmentId::getId).toList();
    options
        .output()
        .result(
            "%s %s of %s"
                .formatted(
                    dryRun ? "Would remove" : "Removed",
                    Output.count(removed, "layer"),
                    Output.count(ids.size(), "segment")),
            Output.row("layers", removed, "segments", ids, "dry_run", dryRun));
  }
}
