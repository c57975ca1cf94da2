package dev.reelhouse.cli.catalog;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.browse.DatasetSummary;
import dev.reelhouse.proto.browse.SummarizeDatasetRequest;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryKind;
import dev.reelhouse.proto.cloud.GetTableSchemaRequest;
import dev.reelhouse.rrd.Dataframes;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** Describes one entry. */
@Command(
    name = "info",
    description = "Describe a dataset or a table.",
    footer = {"  reelhouse info droid", "  reelhouse info droid --json | jq .segments"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class InfoCommand implements Runnable {
  @Parameters(paramLabel = "NAME", description = "The dataset or table.")
  String name;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    try (Client client = options.connect()) {
      EntryDetails entry = client.entry(name);
      Map<String, @Nullable Object> facts = LsCommand.describe(entry);
      boolean table = entry.getEntryKind() == EntryKind.ENTRY_KIND_TABLE;
      facts.putAll(table ? describeTable(client, entry) : describeDataset(client));
      options.output().fields(facts);
    }
  }

  private Map<String, @Nullable Object> describeDataset(Client client) {
    DatasetSummary summary =
        client.browse(name).summarizeDataset(SummarizeDatasetRequest.getDefaultInstance());
    Map<String, @Nullable Object> facts =
        Output.row(
            "revision", summary.getRevision(),
            "frozen", summary.getFrozen(),
            "segments", summary.getSegments(),
            "layers", summary.getLayers(),
            "incomplete_layers", summary.getIncompleteLayers(),
            "chunks", summary.getChunks(),
            "size", new Output.Bytes(summary.getSizeBytes()),
            "entities", summary.getEntities(),
            "timelines", List.copyOf(summary.getTimelinesList()));
    if (summary.getFrozen()) {
      facts.put("checksummed_layers", summary.getChecksummedLayers());
      facts.put("digest", summary.getDigest().isEmpty() ? null : summary.getDigest());
    }
    return facts;
  }

  private Map<String, @Nullable Object> describeTable(Client client, EntryDetails entry) {
    var request = GetTableSchemaRequest.newBuilder().setTableId(entry.getId()).build();
    Schema schema = Dataframes.decode(client.cloud(name).getTableSchema(request).getSchema());
    return Output.row(
        "columns",
        schema.getFields().stream()
            .map(field -> field.getName() + ": " + Fields.describeType(field))
            .toList());
  }
}
