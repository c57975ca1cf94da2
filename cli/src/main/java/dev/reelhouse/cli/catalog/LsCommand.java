package dev.reelhouse.cli.catalog;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.EntryKind;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.service.Protos;
import java.time.Instant;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Lists entries. */
@Command(
    name = "ls",
    description = "List the datasets and tables.",
    footer = {"  reelhouse ls", "  reelhouse ls --url rerun://reels.example.com --json"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class LsCommand implements Runnable {
  @Mixin ClientOptions options;

  @Override
  public void run() {
    EntryFilter.Builder filter =
        EntryFilter.newBuilder()
            .addEntryKinds(EntryKind.ENTRY_KIND_DATASET)
            .addEntryKinds(EntryKind.ENTRY_KIND_TABLE);
    try (Client client = options.connect()) {
      List<Map<String, @Nullable Object>> rows =
          client
              .cloud()
              .findEntries(FindEntriesRequest.newBuilder().setFilter(filter).build())
              .getEntriesList()
              .stream()
              .filter(entry -> !entry.getName().startsWith("__"))
              .sorted(Comparator.comparing(EntryDetails::getName))
              .map(LsCommand::describe)
              .toList();
      options.output().table(rows);
      if (rows.isEmpty()) {
        options.output().note("No entries yet. Add one with: reelhouse register --create NAME DIR");
      }
    }
  }

  static Map<String, @Nullable Object> describe(EntryDetails entry) {
    return Output.row(
        "name", entry.getName(),
        "kind", entry.getEntryKind() == EntryKind.ENTRY_KIND_TABLE ? "table" : "dataset",
        "updated", Instant.EPOCH.plusNanos(Protos.nanos(entry.getUpdatedAt())),
        "id", Protos.tuid(entry.getId().getId()).toString());
  }
}
