package dev.reelhouse.cli.catalog;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.browse.DatasetSummary;
import dev.reelhouse.proto.browse.SummarizeDatasetRequest;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryKind;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Deletes entries, once it has found that all of them may be deleted. */
@Command(
    name = "rm",
    description = "Delete datasets or tables, with their history. Registered files stay.",
    footer = {"  reelhouse rm scratch", "  reelhouse rm --force droid results"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class RmCommand implements Runnable {
  @Parameters(paramLabel = "NAME", arity = "1..*", description = "The datasets or tables.")
  List<String> names;

  @Option(
      names = {"-f", "--force"},
      description = "Delete a table, or a dataset that has had segments. This cannot be undone.")
  boolean force;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    try (Client client = options.connect()) {
      List<EntryDetails> entries = names.stream().distinct().map(client::entry).toList();
      for (EntryDetails entry : entries) {
        if (!force && !isUnused(client, entry)) {
          throw ReelhouseException.invalid(
              "Deleting '%s' cannot be undone; pass --force to do it".formatted(entry.getName()));
        }
      }
      for (EntryDetails entry : entries) {
        var _ =
            client
                .cloud()
                .deleteEntry(DeleteEntryRequest.newBuilder().setId(entry.getId()).build());
        options.output().result("Deleted " + entry.getName(), LsCommand.describe(entry));
      }
    }
  }

  /** Whether an entry is a dataset that has never had a segment. */
  public static boolean isUnused(Client client, EntryDetails entry) {
    if (entry.getEntryKind() != EntryKind.ENTRY_KIND_DATASET) {
      return false;
    }
    DatasetSummary summary =
        client
            .browse(entry.getName())
            .summarizeDataset(SummarizeDatasetRequest.getDefaultInstance());
    return summary.getRevision() == 0 && summary.getSegments() == 0;
  }
}
