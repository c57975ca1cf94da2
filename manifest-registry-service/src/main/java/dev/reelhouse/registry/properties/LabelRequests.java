package dev.reelhouse.registry.properties;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.ListMultimap;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.labels.LabelValue;
import dev.reelhouse.proto.labels.LabelsServiceGrpc;
import dev.reelhouse.proto.labels.ReadSpansCall;
import dev.reelhouse.proto.labels.SetLabelsCall;
import dev.reelhouse.proto.labels.SetLabelsReport;
import dev.reelhouse.proto.labels.TypedSpan;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.rows.RowPlans;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** Binds {@code LabelsService}, and turns its calls into edits. */
@Component
final class LabelRequests implements BindableService {
  private static final int IDS_SHOWN = 5;

  private final LabelLayers layers;
  private final RowPlans plans;
  private final Snapshots snapshots;

  LabelRequests(LabelLayers layers, RowPlans plans, Snapshots snapshots) {
    this.snapshots = snapshots;
    this.layers = layers;
    this.plans = plans;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(LabelsServiceGrpc.getServiceDescriptor())
        .unary(LabelsServiceGrpc.getSetLabelsMethod(), this::set)
        .unary(LabelsServiceGrpc.getReadSpansMethod(), this::readSpans)
        .build();
  }

  private SetLabelsReport set(SetLabelsCall call) {
    LabelLayers.Outcome outcome =
        layers.apply(DatasetRef.of(call.getEntry()), snapshot -> plan(snapshot, call), () -> {});
    return SetLabelsReport.newBuilder()
        .setRevision(outcome.revision())
        .setSegmentsChanged(outcome.segmentsChanged())
        .build();
  }

  private DataframePart readSpans(ReadSpansCall call) {
    Snapshot snapshot = snapshots.newest(DatasetRef.of(call.getEntry()));
    checkKnown(snapshot, call.getSpansList().stream().map(TypedSpan::getSegmentId).distinct());
    return Dataframes.encode(TypedSpans.read(snapshot.columns().timelines(), call));
  }

  private List<LabelLayers.Edit> plan(Snapshot snapshot, SetLabelsCall call) {
    Map<String, List<LabelValue>> wanted = new TreeMap<>();
    call.getOwnList().forEach(own -> wanted.put(own.getSegmentId(), own.getValuesList()));
    checkKnown(
        snapshot,
        Stream.concat(wanted.keySet().stream(), call.getSegments().getIdsList().stream()));
    if (call.hasSegments()) {
      plans
          .choose(snapshot, call.getSegments())
          .forEach(segment -> wanted.put(segment.id(), call.getSharedList()));
    }
    PropertyCells cells = new PropertyCells(snapshot);
    ListMultimap<String, LabelValue> byColumn = ArrayListMultimap.create();
    wanted.values().stream()
        .flatMap(List::stream)
        .forEach(value -> byColumn.put(cells.column(value.getName()), value));
    Map<String, Field> fields = new HashMap<>();
    byColumn.keySet().forEach(name -> fields.put(name, cells.field(name, byColumn.get(name))));

    List<LabelLayers.Edit> edits = new ArrayList<>();
    wanted.forEach(
        (segmentId, values) -> {
          Map<String, Optional<Column>> own = new HashMap<>();
          for (LabelValue value : values) {
            Field field = requireNonNull(fields.get(cells.column(value.getName())));
            if (own.containsKey(field.getName())) {
              throw ReelhouseException.invalid("'" + field.getName() + "' is given twice");
            }
            own.put(
                field.getName(),
                value.getRemove()
                    ? Optional.empty()
                    : Optional.of(PropertyCells.cell(field, value, segmentId)));
          }
          edits.add(new LabelLayers.Edit(segmentId, own));
        });
    return edits;
  }

  private static void checkKnown(Snapshot snapshot, Stream<String> ids) {
    List<String> unknown = ids.filter(id -> !snapshot.segments().containsKey(id)).toList();
    if (!unknown.isEmpty()) {
      throw ReelhouseException.notFound(
          "Nothing was labeled, as the dataset lacks %d of the segments: %s"
              .formatted(unknown.size(), unknown.stream().limit(IDS_SHOWN).toList()));
    }
  }
}
