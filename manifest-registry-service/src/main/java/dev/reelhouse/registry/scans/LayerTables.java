package dev.reelhouse.registry.scans;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.stereotype.Component;

/** The columns of the segment table, and of the dataset manifest, which has a row per layer. */
@Component
public final class LayerTables {
  /** The layer that holds the properties which were set after recording. */
  public static final String LABELS_LAYER = "reelhouse_labels";

  private static final Field SEGMENT_ID = Fields.required("rerun_segment_id", Fields.UTF8);
  private static final Field UPDATED_AT =
      Fields.required("rerun_last_updated_at", Fields.TIMESTAMP);

  private final Packs packs;
  private final ObjectProvider<SegmentFunction> functions;

  LayerTables(Packs packs, ObjectProvider<SegmentFunction> functions) {
    this.functions = functions;
    this.packs = packs;
  }

  public LayerTable segments(Snapshot snapshot) {
    Field names =
        Fields.withMetadata(
            strings("rerun_layer_names"),
            Map.of(Sorbet.COMPONENT_TYPE, "rerun.components.LayerName"));
    LayerTable table =
        new LayerTable(packs)
            .column(SEGMENT_ID, (row, out) -> out.addString(row.last().segmentId()))
            .column(names, eachLayer(Layer::name))
            .column(strings("rerun_storage_urls"), eachLayer(layer -> layer.file().url()))
            .column(UPDATED_AT, (row, out) -> out.addLong(row.last().registeredAtNanos()))
            .column(Fields.required("rerun_num_chunks", Fields.UINT64), sum(Layer::chunks))
            .column(Fields.required("rerun_size_bytes", Fields.UINT64), sum(Layer::chunkBytes));
    return addPropertiesAndRanges(table, snapshot);
  }

  /** The segment table, and a column for each call in a filter. */
  public LayerTable segments(Snapshot snapshot, Filter filter) {
    LayerTable table = segments(snapshot);
    Map<String, Integer> places = new HashMap<>();
    for (Operand input : filter.inputs()) {
      if (input instanceof Operand.Call call) {
        Column values =
            functions.stream()
                .filter(function -> function.answers(call))
                .findFirst()
                .orElseThrow(
                    () ->
                        ReelhouseException.invalid(
                            "Filters have no function '" + call.function() + "'"))
                .evaluate(snapshot, call);
        snapshot.segments().keySet().forEach(id -> places.putIfAbsent(id, places.size()));
        table.column(
            Fields.withName(values.field(), call.toString()),
            (row, out) -> {
              int place = requireNonNull(places.get(row.last().segmentId()));
              out.append(values, place, place + 1);
            });
      }
    }
    return table;
  }

  public LayerTable layers(Snapshot snapshot) {
    LayerTable table =
        new LayerTable(packs)
            .column(text("rerun_layer_name"), (row, out) -> out.addString(row.last().name()))
            .column(SEGMENT_ID, (row, out) -> out.addString(row.last().segmentId()))
            .column(text("rerun_storage_url"), (row, out) -> out.addString(row.last().file().url()))
            .column(text("rerun_layer_type"), (_, out) -> out.addString("rrd"))
            .column(
                Fields.required("rerun_registration_time", Fields.TIMESTAMP),
                sum(Layer::registeredAtNanos))
            .column(UPDATED_AT, sum(Layer::registeredAtNanos))
            .column(Fields.optional("rerun_num_chunks", Fields.UINT64), sum(Layer::chunks))
            .column(Fields.optional("rerun_size_bytes", Fields.UINT64), sum(Layer::chunkBytes))
            .column(
                Fields.optional("rerun_schema_sha256", new ArrowType.FixedSizeBinary(32)),
                (row, out) -> out.addBytes(row.last().schema().id().toByteArray()))
            .column(text("rerun_registration_status"), (_, out) -> out.addString("done"));
    return addPropertiesAndRanges(table, snapshot);
  }

  /** The segments whose row in the segment table passes a filter, by id. */
  public List<Segment> select(Snapshot snapshot, Filter filter) {
    LayerTable table = segments(snapshot, filter);
    Set<String> names = filter.columns();
    List<Field> wanted =
        table.fields().stream()
            .filter(field -> field.equals(SEGMENT_ID) || names.contains(field.getName()))
            .toList();
    List<Segment> selected = new ArrayList<>();
    table.read(
        Iterators.transform(snapshot.segments().values().iterator(), Segment::layers),
        wanted,
        batch -> {
          Column ids = batch.columns().getFirst();
          filter.matches(batch).stream()
              .forEach(row -> selected.add(snapshot.segment(ids.getString(row))));
          return true;
        });
    return selected;
  }

  private static LayerTable addPropertiesAndRanges(LayerTable table, Snapshot snapshot) {
    for (Field field : snapshot.properties().fields()) {
      table.column(field, property(field.getName()));
    }
    for (Timeline timeline : snapshot.columns().timelines()) {
      for (String marker : List.of("end", "start")) {
        Map<String, String> metadata =
            Map.of(
                Sorbet.KIND,
                "index",
                Sorbet.INDEX,
                timeline.name(),
                Sorbet.INDEX_MARKER,
                marker,
                "rerun:index_kind",
                timeline.kind().label());
        table.column(
            timeline.field(timeline.name() + ":" + marker, metadata),
            bound(timeline, marker.equals("start")));
      }
    }
    return table;
  }

  /** A label wins, or else the layer that was registered last. */
  private static BiConsumer<LayerTable.Row, ColumnBuilder> property(String name) {
    return (row, out) -> {
      int winner = -1;
      int column = -1;
      for (int place = row.layers.size() - 1; place >= 0; place--) {
        Layer layer = row.layers.get(place);
        int own = layer.properties().schema().indexOf(name);
        if (own >= 0 && (winner < 0 || layer.name().equals(LABELS_LAYER))) {
          winner = place;
          column = own;
        }
      }
      if (winner < 0) {
        out.addNull();
      } else {
        out.append(row.properties(winner).columns().get(column), 0, 1);
      }
    };
  }

  private static BiConsumer<LayerTable.Row, ColumnBuilder> bound(Timeline timeline, boolean start) {
    return (row, out) -> {
      long least = Long.MAX_VALUE;
      long greatest = Long.MIN_VALUE;
      for (Layer layer : row.layers) {
        int index = Collections.binarySearch(layer.schema().timelines(), timeline);
        if (index >= 0) {
          least = Math.min(least, layer.ranges()[2 * index]);
          greatest = Math.max(greatest, layer.ranges()[2 * index + 1]);
        }
      }
      if (least > greatest) {
        out.addNull();
      } else {
        out.addLong(start ? least : greatest);
      }
    };
  }

  private static BiConsumer<LayerTable.Row, ColumnBuilder> sum(ToLongFunction<Layer> value) {
    return (row, out) -> {
      long total = 0;
      for (Layer layer : row.layers) {
        total += value.applyAsLong(layer);
      }
      out.addLong(total);
    };
  }

  private static BiConsumer<LayerTable.Row, ColumnBuilder> eachLayer(
      Function<Layer, String> value) {
    return (row, out) -> {
      for (Layer layer : row.layers) {
        out.items().addString(value.apply(layer));
      }
      out.endList();
    };
  }

  private static Field text(String name) {
    return Fields.required(name, Fields.UTF8);
  }

  private static Field strings(String name) {
    return Fields.withNullable(Fields.list(name, text("item")), false);
  }
}
