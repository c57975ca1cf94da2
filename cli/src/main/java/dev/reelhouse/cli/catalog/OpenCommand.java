package dev.reelhouse.cli.catalog;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.browse.ListSegmentsRequest;
import dev.reelhouse.service.Protos;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** Prints a link for the viewer. */
@Command(
    name = "open",
    description = "Print the link that opens an entry or a segment in the Rerun viewer.",
    footer = {"  reelhouse open droid", "  rerun \"$(reelhouse open droid episode_7)\""})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class OpenCommand implements Runnable {
  @Parameters(index = "0", paramLabel = "NAME", description = "The dataset or table.")
  String name;

  @Parameters(
      index = "1",
      arity = "0..1",
      paramLabel = "SEGMENT",
      description = "A segment of the dataset.")
  @Nullable String segment;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    try (Client client = options.connect()) {
      Tuid id = Protos.tuid(client.entry(name).getId().getId());
      String link = client.url().entryLink(id);
      if (segment != null) {
        var request = ListSegmentsRequest.newBuilder().addSegmentIds(segment).setLimit(0).build();
        client.browse(name).listSegments(request).forEachRemaining(_ -> {});
        link = client.url().segmentLink(id, segment);
      }
      options.output().result(link, Output.row("url", link));
    }
  }
}
