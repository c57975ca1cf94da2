package dev.reelhouse.cli.search;

import com.google.protobuf.ByteString;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.DatasetColumns;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.BTreeIndex;
import dev.reelhouse.proto.cloud.CreateIndexRequest;
import dev.reelhouse.proto.cloud.CreateIndexResponse;
import dev.reelhouse.proto.cloud.DeleteIndexesRequest;
import dev.reelhouse.proto.cloud.IndexColumn;
import dev.reelhouse.proto.cloud.IndexConfig;
import dev.reelhouse.proto.cloud.IndexProperties;
import dev.reelhouse.proto.cloud.ListIndexesRequest;
import dev.reelhouse.proto.cloud.ListIndexesResponse;
import dev.reelhouse.proto.cloud.ReIndexRequest;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.RerunCloudServiceBlockingStub;
import dev.reelhouse.proto.cloud.VectorDistanceMetric;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ArgGroup;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Makes, lists and deletes search indexes. */
@Command(
    name = "index",
    description = "Manage the search indexes on a dataset's columns.",
    footer = {
      "  reelhouse index create droid /log:TextLog:text --text",
      "  reelhouse index ls droid"
    })
public final class IndexCommand {
  private static final String DATASET = "The dataset.";
  private static final String COLUMN =
      "A column of the dataset's schema, such as /log:TextLog:text.";

  /** In a tie these lose to the timelines that the recordings' author made. */
  private static final List<String> BUILT_IN_TIMELINES = List.of("log_time", "log_tick");

  static final class Kind {
    @Option(names = "--text", description = "For words and phrases.")
    boolean text;

    @Option(names = "--vector", description = "For the nearest vectors.")
    boolean vector;

    @Option(names = "--scalar", description = "For equal values.")
    boolean scalar;
  }

  static final class Settings {
    @Option(
        names = "--timeline",
        paramLabel = "NAME",
        description =
            "The timeline that hits refer to (default: the one with most of the column's rows).")
    @Nullable String timeline;

    @Option(
        names = "--metric",
        paramLabel = "cosine|l2|dot|hamming",
        description = "With --vector: the distance (default: cosine).")
    String metric = "cosine";

    @Option(
        names = "--tokenizer",
        paramLabel = "NAME",
        description = "With --text: simple (default), english, unicode, whitespace, raw or ngram.")
    String tokenizer = "simple";

    @Option(names = "--replace", description = "Replace the index that the column has.")
    boolean replace;

    IndexProperties properties(Kind kind) {
      if (!metric.matches("(?i)cosine|l2|dot|hamming")) {
        throw ReelhouseException.invalid("--metric must be cosine, l2, dot or hamming");
      }
      IndexProperties.Builder properties = IndexProperties.newBuilder();
      if (kind.text) {
        properties.getInvertedBuilder().setStorePosition(true).setBaseTokenizer(tokenizer);
      } else if (kind.vector) {
        String name = "VECTOR_DISTANCE_METRIC_" + metric.toUpperCase(Locale.ROOT);
        properties.getVectorBuilder().setDistanceMetrics(VectorDistanceMetric.valueOf(name));
      } else {
        properties.setBtree(BTreeIndex.getDefaultInstance());
      }
      return properties.build();
    }
  }

  @Command(
      name = "create",
      description = "Index a column. The index then follows the dataset.",
      footer = {
        "  reelhouse index create droid /log:TextLog:text --text",
        "  reelhouse index create droid /camera:embedding --vector --metric l2 --timeline frame"
      })
  void create(
      @Parameters(index = "0", paramLabel = "DATASET", description = DATASET) String dataset,
      @Parameters(index = "1", paramLabel = "COLUMN", description = COLUMN) String column,
      @ArgGroup(multiplicity = "1") Kind kind,
      @Mixin Settings settings,
      @Mixin ClientOptions options) {
    IndexConfig.Builder config = IndexConfig.newBuilder().setProperties(settings.properties(kind));
    try (Client client = options.connect()) {
      RerunCloudServiceBlockingStub server = client.cloud(dataset);
      config.setColumn(DatasetColumns.toIndexColumn(DatasetColumns.of(server).component(column)));
      String timeline =
          Objects.requireNonNullElseGet(
              settings.timeline, () -> fullestTimeline(client, dataset, config.getColumn()));
      config.getTimeIndexBuilder().getTimelineBuilder().setName(timeline);
      CreateIndexRequest request =
          CreateIndexRequest.newBuilder().setConfig(config).setReplace(settings.replace).build();
      CreateIndexResponse reply =
          TaskProgress.during(client, options, "Indexing", () -> server.createIndex(request));
      print(options.output(), List.of(reply.getIndex()), List.of(reply.getStatisticsJson()));
    }
  }

  /** Rows without the index's timeline are left out, so this is the one that loses the fewest. */
  private static String fullestTimeline(Client client, String dataset, IndexColumn column) {
    List<String> entity = List.of(column.getEntityPath().getPath());
    Map<String, Long> rows = new TreeMap<>();
    FlightCalls.get(client, Output.row("op", "stats", "dataset", dataset, "entities", entity))
        .forEachRow(
            row -> {
              if (row.apply("timeline") instanceof String timeline
                  && row.apply("rows") instanceof Long count
                  && row.apply("components") instanceof List<?> components
                  && components.contains(column.getComponent().getComponent())) {
                rows.merge(timeline, count, Long::sum);
              }
            });
    return rows.entrySet().stream()
        .min(
            Map.Entry.<String, Long>comparingByValue(Comparator.reverseOrder())
                .thenComparingInt(entry -> BUILT_IN_TIMELINES.indexOf(entry.getKey())))
        .orElseThrow(
            () ->
                ReelhouseException.invalid(
                    "The column has only static values, which are not indexed"))
        .getKey();
  }

  @Command(
      name = "ls",
      aliases = "list",
      description = "List a dataset's indexes, and what they had to leave out.",
      footer = "  reelhouse index ls droid")
  void list(
      @Parameters(paramLabel = "DATASET", description = DATASET) String dataset,
      @Mixin ClientOptions options) {
    try (Client client = options.connect()) {
      ListIndexesResponse reply =
          client.cloud(dataset).listIndexes(ListIndexesRequest.getDefaultInstance());
      print(options.output(), reply.getIndexesList(), reply.getStatisticsJsonList());
    }
  }

  @Command(
      name = "rebuild",
      description = "Build a dataset's indexes anew from its recordings.",
      footer = "  reelhouse index rebuild droid")
  void rebuild(
      @Parameters(paramLabel = "DATASET", description = DATASET) String dataset,
      @Mixin ClientOptions options) {
    try (Client client = options.connect()) {
      TaskProgress.during(
          client,
          options,
          "Rebuilding",
          () -> client.cloud(dataset).reIndex(ReIndexRequest.getDefaultInstance()));
    }
    list(dataset, options);
  }

  @Command(
      name = "rm",
      aliases = "delete",
      description = "Delete a column's index.",
      footer = "  reelhouse index rm droid /log:TextLog:text")
  void delete(
      @Parameters(index = "0", paramLabel = "DATASET", description = DATASET) String dataset,
      @Parameters(index = "1", paramLabel = "COLUMN", description = COLUMN) String column,
      @Mixin ClientOptions options) {
    try (Client client = options.connect()) {
      RerunCloudServiceBlockingStub server = client.cloud(dataset);
      server.deleteIndexes(
          DeleteIndexesRequest.newBuilder().setColumn(find(server, column).getColumn()).build());
      options.output().result("Deleted the index on " + column, Output.row("deleted", column));
    }
  }

  /** The index on a column, which may since have left the dataset's schema. */
  static IndexConfig find(RerunCloudServiceBlockingStub dataset, String column) {
    ListIndexesResponse reply = dataset.listIndexes(ListIndexesRequest.getDefaultInstance());
    List<String> names =
        reply.getStatisticsJsonList().stream()
            .map(json -> parse(json).get("column").asString())
            .toList();
    int place = Math.max(names.indexOf(column), names.indexOf("/" + column));
    if (place < 0) {
      throw ReelhouseException.notFound(
          "Column '%s' has no index%s. Add one with: reelhouse index create"
              .formatted(column, names.isEmpty() ? "" : ", but " + names + " have"));
    }
    return reply.getIndexes(place);
  }

  private static JsonNode parse(ByteString statistics) {
    return JsonMapper.shared().readTree(statistics.newInput());
  }

  private static void print(Output output, List<IndexConfig> indexes, List<ByteString> statistics) {
    List<Map<String, @Nullable Object>> rows = new ArrayList<>();
    List<String> notes = new ArrayList<>();
    for (int i = 0; i < indexes.size(); i++) {
      JsonNode facts = parse(statistics.get(i));
      String column = facts.get("column").asString();
      rows.add(
          Output.row(
              "column", column,
              "kind", facts.get("kind").asString(),
              "timeline", indexes.get(i).getTimeIndex().getTimeline().getName(),
              "rows", facts.get("rows").asLong(),
              "layers", facts.get("layers").asLong(),
              "layers_with_problems", facts.get("layers_with_problems").asLong(),
              "up_to_date", facts.get("up_to_date").asBoolean()));
      for (JsonNode problem : facts.get("problems")) {
        notes.add(
            "%s, segment %s, layer %s: %s"
                .formatted(
                    column,
                    problem.get("segment"),
                    problem.get("layer"),
                    problem.get("problem").asString()));
      }
    }
    output.table(rows);
    (rows.isEmpty() ? List.of("No indexes yet. Add one with: reelhouse index create") : notes)
        .forEach(output::note);
  }
}
