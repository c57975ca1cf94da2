package dev.reelhouse.cli.space;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.erase.EraseRequest;
import dev.reelhouse.proto.erase.EraseServiceGrpc;
import dev.reelhouse.proto.erase.ErasureItem;
import dev.reelhouse.proto.erase.ErasureReport;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Shows what an erasure would touch and leave, and with {@code --force} waits for it. */
@Command(
    name = "erase",
    description = "Erase segments for good, from every revision and fork and from storage.",
    footer = {
      "  reelhouse erase droid episode_7 episode_9",
      "  reelhouse erase droid episode_7 episode_9 --force",
      "  reelhouse erase droid --where \"property:episode:operator = 'kim'\" --force"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class EraseCommand implements Runnable {
  @Parameters(index = "0", paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Parameters(index = "1..*", paramLabel = "SEGMENT", description = "The segments.")
  List<String> segments = new ArrayList<>();

  @Option(
      names = "--where",
      paramLabel = "FILTER",
      description = "Only the segments that match, now or when they were removed.")
  String filter = "";

  @Option(names = "--force", description = "Erase. Without it, nothing changes.")
  boolean force;

  @Option(
      names = "--allow-unknown",
      description = "Accept segments that were removed so long ago that no record of them is left.")
  boolean allowUnknown;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    if (segments.isEmpty() && filter.isBlank()) {
      throw ReelhouseException.invalid("Say what to erase: segments or --where");
    }
    EraseRequest request =
        EraseRequest.newBuilder()
            .setDataset(dataset)
            .addAllSegmentIds(segments)
            .setWhere(filter)
            .setAllowUnknown(allowUnknown)
            .build();
    try (Client client = options.connect()) {
      var service = EraseServiceGrpc.newBlockingStub(client.channel());
      print(
          force
              ? TaskProgress.during(client, options, "Erasing", () -> service.erase(request))
              : service.planErasure(request));
    }
  }

  private void print(ErasureReport report) {
    Output output = options.output();
    output.result(
        "%s %s: %s"
            .formatted(
                force ? "Erased" : "Would erase",
                Output.count(report.getSegmentIdsCount(), "segment"),
                String.join(", ", report.getSegmentIdsList())),
        Output.row(
            "erased", force,
            "segments", List.copyOf(report.getSegmentIdsList()),
            "touched", rows(report.getTouchedList()),
            "remaining", rows(report.getRemainingList())));
    if (!output.isJson()) {
      output.note("");
      output.table(rows(report.getTouchedList()));
      output.note("");
      output.note("What erase cannot remove:");
      output.table(rows(report.getRemainingList()));
      if (!force) {
        output.note("");
        output.note("Nothing has changed. Add --force to erase, which cannot be undone.");
      }
    }
  }

  private static List<Map<String, @Nullable Object>> rows(List<ErasureItem> items) {
    return items.stream()
        .map(
            item ->
                Output.row(
                    "kind", item.getKind(), "name", item.getName(), "detail", item.getDetail()))
        .toList();
  }
}
