package dev.reelhouse.rrd;

import com.google.common.hash.Hashing;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Timeline;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import tools.jackson.databind.json.JsonMapper;

/** The layout of a table that the SDK's {@code SpanTable} opens. Its spans are on one timeline. */
public record SpanTable(String name, Timeline timeline) {
  public static final String SEGMENT = "rerun_segment_id";
  public static final String LABEL = "label";
  public static final String START_SUFFIX = ":start";
  public static final String END_SUFFIX = ":end";
  private static final String SPAN_ID = "rerun_span_id";

  /** The name of the table that the SDK opens by default. */
  public static String defaultName(Tuid dataset) {
    return ("spans.dataset_" + dataset).toLowerCase(Locale.ROOT);
  }

  public Schema schema() {
    return new Schema(
        List.of(
            Fields.required(SEGMENT, Fields.UTF8),
            Fields.withMetadata(
                Fields.required(SPAN_ID, Fields.UTF8), Map.of("rerun:is_table_index", "true")),
            Fields.required(timeline.name() + START_SUFFIX, timeline.kind().type()),
            Fields.required(timeline.name() + END_SUFFIX, timeline.kind().type()),
            Fields.optional(LABEL, Fields.UTF8)));
  }

  /** Throws unless a table that exists can take these spans. It may have further columns. */
  public void check(Schema stored) {
    List<String> names = stored.getFields().stream().map(Field::getName).toList();
    for (Field field : schema().getFields()) {
      int place = names.indexOf(field.getName());
      if (place < 0
          ? !field.isNullable()
          : !stored.getFields().get(place).getType().equals(field.getType())) {
        throw ReelhouseException.invalid(
            "Table '%s' is not a span table on timeline '%s': it has no column '%s' of type %s. Name another table"
                .formatted(name, timeline.name(), field.getName(), Fields.describeType(field)));
      }
    }
  }

  /** A span's cells. Its id is made from the others, so one that is saved again replaces itself. */
  public Object[] row(Schema stored, String segment, long start, long end, String label) {
    String json = JsonMapper.shared().writeValueAsString(List.of(segment, start, end, label));
    String id = Hashing.sha256().hashString(json, StandardCharsets.UTF_8).toString();
    Map<String, Object> values =
        Map.ofEntries(
            Map.entry(SEGMENT, segment),
            Map.entry(SPAN_ID, id.substring(0, 32)),
            Map.entry(timeline.name() + START_SUFFIX, start),
            Map.entry(timeline.name() + END_SUFFIX, end),
            Map.entry(LABEL, label));
    return stored.getFields().stream().map(field -> values.get(field.getName())).toArray();
  }
}
