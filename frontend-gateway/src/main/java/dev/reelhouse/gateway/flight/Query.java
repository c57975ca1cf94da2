package dev.reelhouse.gateway.flight;

import com.google.common.collect.Range;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.rows.PlanRowsCall;
import dev.reelhouse.proto.rows.PlannedSegment;
import dev.reelhouse.proto.rows.SegmentChoice;
import dev.reelhouse.rrd.rows.CellQueries;
import dev.reelhouse.rrd.rows.ChunkCache;
import dev.reelhouse.rrd.rows.Dataframe;
import dev.reelhouse.rrd.rows.EntityFilter;
import dev.reelhouse.rrd.rows.PreparedQuery;
import dev.reelhouse.rrd.rows.QueryLimits;
import dev.reelhouse.rrd.rows.RowQuery;
import dev.reelhouse.rrd.rows.SchemaOnly;
import dev.reelhouse.rrd.rows.Statistics;
import dev.reelhouse.rrd.rows.StoredChunks;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** A command that reads a dataset's rows, checked and parsed. */
final class Query {
  private static final String SEGMENT_KEYS =
      "dataset dataset_id op revision live_version segments where";
  private static final String DATASET_KEYS = SEGMENT_KEYS + " entities";
  private static final String CELL_KEYS = DATASET_KEYS + " components columns index";

  final Command command;
  final RowQuery rows;
  private final String op;
  private final long @Nullable [] sharedValues;
  private final Map<String, long[]> valuesBySegment = new HashMap<>();

  Query(Command command) {
    this.command = command;
    op = command.text("op", "rows");
    command.allow(
        "A query with op '" + op + "'",
        switch (op) {
          case "rows" -> CELL_KEYS + " values range step fill_latest_at not_null windows tolerance";
          case "latest_at" -> CELL_KEYS + " at ancestors";
          case "range", "repeats" -> CELL_KEYS + " range";
          case "stats" -> DATASET_KEYS;
          case "schema" -> SEGMENT_KEYS;
          case "chunks" -> SEGMENT_KEYS + " index spans";
          default ->
              throw ReelhouseException.invalid(
                  "'op' needs rows, latest_at, range, repeats, chunks, schema, stats, totals, values, groups, find or changes");
        });
    command.allowOneOf("values", "step");
    for (String key : List.of("values", "range", "step", "at", "windows", "spans")) {
      Command.check(!command.has(key) || command.has("index"), key, "an 'index'");
    }
    JsonNode range = command.get("range");
    Command.check(
        range.isMissingNode() || (range.isArray() && range.size() == 2), "range", "[start, end]");
    long start = bound("range", range.path(0), RowQuery.EARLIEST);
    long end = bound("at", command.get("at"), bound("range", range.path(1), Long.MAX_VALUE));
    Command.check(start <= end, "range", "a start that is not after its end");
    List<String> entities = command.texts("entities");
    List<String> components = command.texts("components");
    rows =
        new RowQuery(
            command.optionalText("index"),
            entities == null ? EntityFilter.ALL : new EntityFilter(entities),
            components == null ? null : Set.copyOf(components),
            command.texts("columns"),
            start,
            end,
            command.has("step") ? command.count("step", 1) : 0,
            command.flag("fill_latest_at"),
            command.optionalText("not_null"),
            WindowKeys.parse(command));
    JsonNode values = command.get("values");
    sharedValues = values.isMissingNode() || values.isObject() ? null : times(values);
    values
        .properties()
        .forEach(entry -> valuesBySegment.put(entry.getKey(), times(entry.getValue())));
  }

  private static long bound(String key, JsonNode value, long absent) {
    return value.isMissingNode() || value.isNull() ? absent : Command.time(key, value);
  }

  private List<Range<Long>> spans() {
    String form = "a list of [start, end], with no start after its end";
    Command.check(command.get("spans").isArray(), "spans", form);
    List<Range<Long>> spans = new ArrayList<>();
    for (JsonNode span : command.get("spans")) {
      Command.check(span.isArray() && span.size() == 2, "spans", form);
      long start = Command.time("spans", span.get(0));
      long end = Command.time("spans", span.get(1));
      Command.check(start <= end, "spans", form);
      spans.add(Range.closed(start, end));
    }
    return spans;
  }

  private static long[] times(JsonNode values) {
    Command.check(values.isArray(), "values", "a list of times, or such a list for each segment");
    return values
        .valueStream()
        .mapToLong(value -> Command.time("values", value))
        .sorted()
        .distinct()
        .toArray();
  }

  PlanRowsCall.Builder plan() {
    SegmentChoice.Builder choice = command.segments();
    if (command.get("values").isObject()) {
      Set<String> ids = new HashSet<>(valuesBySegment.keySet());
      if (choice.getOnlyListed()) {
        ids.retainAll(new HashSet<>(choice.getIdsList()));
      }
      choice.setOnlyListed(true).clearIds().addAllIds(ids);
    }
    PlanRowsCall.Builder call =
        PlanRowsCall.newBuilder().setSegments(choice).setTimeline(command.text("index", ""));
    if (command.has("live_version")) {
      Command.check(command.has("revision"), "live_version", "the 'revision' that came with it");
      call.setLiveVersion(command.count("live_version", 0));
    }
    return command.has("revision") ? call.setRevision(command.count("revision", 0)) : call;
  }

  /** As in Rerun's reader, one list for all segments applies within each one's range. */
  long @Nullable [] values(PlannedSegment segment) {
    return sharedValues == null
        ? valuesBySegment.get(segment.getId())
        : Arrays.stream(sharedValues)
            .filter(time -> time >= segment.getStart() && time <= segment.getEnd())
            .toArray();
  }

  /** Whether reading parts of the range, one after another, gives the same rows. */
  boolean splitsByTime(PreparedQuery prepared) {
    return prepared instanceof Dataframe dataframe
        && !dataframe.hasPacketsInSequence()
        && rows.index() != null
        && rows.step() == 0
        && !command.has("values");
  }

  PreparedQuery prepare(List<Field> fields, ChunkCache cache) {
    CellQueries.Kind latest =
        command.flag("ancestors")
            ? CellQueries.Kind.LATEST_AT_ANCESTOR
            : CellQueries.Kind.LATEST_AT;
    return switch (op) {
      case "latest_at" -> new CellQueries(latest, fields, rows, cache, QueryLimits.DEFAULT);
      case "range" ->
          new CellQueries(CellQueries.Kind.RANGE, fields, rows, cache, QueryLimits.DEFAULT);
      case "repeats" ->
          new CellQueries(CellQueries.Kind.REPEATS, fields, rows, cache, QueryLimits.DEFAULT);
      case "chunks" -> new StoredChunks(rows, command.has("spans") ? spans() : null, cache);
      case "schema" -> new SchemaOnly(new Schema(fields));
      case "stats" -> new Statistics(rows.entities());
      default -> new Dataframe(fields, rows, cache, QueryLimits.DEFAULT);
    };
  }
}
