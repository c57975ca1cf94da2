package dev.reelhouse.cli.catalog;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.EntryDetails;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** Creates a dataset. */
@Command(
    name = "create",
    description = "Create an empty dataset.",
    footer = "  reelhouse create droid")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class CreateCommand implements Runnable {
  @Parameters(paramLabel = "DATASET", description = "The new dataset's name.")
  String name;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    try (Client client = options.connect()) {
      options.output().result("Created " + name, LsCommand.describe(create(client, name)));
    }
  }

  public static EntryDetails create(Client client, String name) {
    var request = CreateDatasetEntryRequest.newBuilder().setName(name).build();
    return client.cloud().createDatasetEntry(request).getDataset().getDetails();
  }
}
