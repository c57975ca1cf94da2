package dev.reelhouse.cli.catalog;

import com.google.protobuf.Value;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.browse.LayerRow;
import dev.reelhouse.proto.browse.ListSegmentsRequest;
import dev.reelhouse.proto.browse.SegmentPage;
import dev.reelhouse.proto.browse.SegmentRow;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Lists segments. */
@Command(
    name = "segments",
    description = "List a dataset's segments, with their properties and time ranges.",
    footer = {
      "  reelhouse segments droid --where 'property:run:score >= 9'",
      "  reelhouse segments droid --sort rerun_size_bytes --descending --limit 10",
      "  reelhouse segments droid --incomplete --json | jq -r '.urls[]'"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class SegmentsCommand implements Runnable {
  @Parameters(paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Option(
      names = "--where",
      paramLabel = "FILTER",
      description = "A condition on the columns, as in SQL.")
  String filter = "";

  @Option(
      names = "--incomplete",
      description = "Only segments with a truncated or unfinished file.")
  boolean incomplete;

  @Option(
      names = "--column",
      paramLabel = "COLUMN",
      description = "Show this column, and not all. Repeatable.")
  List<String> columns = new ArrayList<>();

  @Option(
      names = "--sort",
      paramLabel = "COLUMN",
      description = "Order by this column, and not by id.")
  String sort = "";

  @Option(names = "--descending", description = "Put the greatest first.")
  boolean descending;

  @Option(names = "--limit", paramLabel = "N", description = "Show at most this many.")
  int limit = Integer.MAX_VALUE;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    if (limit < 0) {
      throw ReelhouseException.invalid("--limit must not be negative");
    }
    var request =
        ListSegmentsRequest.newBuilder()
            .setFilter(filter)
            .setIncompleteOnly(incomplete)
            .addAllColumns(columns)
            .setOrderBy(sort)
            .setDescending(descending)
            .setLimit(limit);
    Output output = options.output();
    int total = 0;
    try (Client client = options.connect()) {
      for (var pages = client.browse(dataset).listSegments(request.build()); pages.hasNext(); ) {
        SegmentPage page = pages.next();
        total = page.getTotal();
        output.table(page.getSegmentsList().stream().map(row -> describe(page, row)).toList());
      }
    }
    output.note((limit < total ? limit + " of " : "") + Output.count(total, "segment"));
  }

  private Map<String, @Nullable Object> describe(SegmentPage page, SegmentRow segment) {
    List<LayerRow> layers = segment.getLayersList();
    Map<String, @Nullable Object> row =
        Output.row(
            "id", segment.getId(),
            "layers", layers.stream().map(LayerRow::getName).toList(),
            "state",
                layers.stream()
                    .map(LayerRow::getState)
                    .filter(state -> !state.equals("complete"))
                    .findFirst()
                    .orElse("complete"),
            "chunks", layers.stream().mapToLong(LayerRow::getChunks).sum(),
            "size", new Output.Bytes(layers.stream().mapToLong(LayerRow::getSizeBytes).sum()));
    if (options.json) {
      row.put("urls", layers.stream().map(LayerRow::getUrl).toList());
    }
    for (int column = 0; column < page.getColumnsCount(); column++) {
      row.put(page.getColumns(column), plain(segment.getCells(column)));
    }
    return row;
  }

  private static @Nullable Object plain(Value value) {
    double number = value.getNumberValue();
    return switch (value.getKindCase()) {
      case NULL_VALUE, KIND_NOT_SET -> null;
      case BOOL_VALUE -> value.getBoolValue();
      case STRING_VALUE -> value.getStringValue();
      case NUMBER_VALUE ->
          number == (double) (long) number ? (Object) (long) number : (Object) number;
      case LIST_VALUE ->
          value.getListValue().getValuesList().stream().map(SegmentsCommand::plain).toList();
      case STRUCT_VALUE -> {
        Map<String, @Nullable Object> members = new LinkedHashMap<>();
        value
            .getStructValue()
            .getFieldsMap()
            .forEach((name, member) -> members.put(name, plain(member)));
        yield members;
      }
    };
  }
}
