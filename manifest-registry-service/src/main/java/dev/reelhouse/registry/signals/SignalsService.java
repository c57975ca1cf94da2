package dev.reelhouse.registry.signals;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.proto.signals.SignalsServiceGrpc;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.rows.RowPlans;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.rows.EntityFilter;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Binds {@code SignalsService}. */
@Component
final class SignalsService implements BindableService {
  private final Snapshots snapshots;
  private final RowPlans plans;
  private final SpanSearches searches;
  private final ValueReports values;
  private final SegmentGroups groups;
  private final EntityTotals totals;
  private final QualityChecks checks;

  SignalsService(
      Snapshots snapshots,
      RowPlans plans,
      SpanSearches searches,
      ValueReports values,
      SegmentGroups groups,
      EntityTotals totals,
      QualityChecks checks) {
    this.snapshots = snapshots;
    this.plans = plans;
    this.searches = searches;
    this.values = values;
    this.groups = groups;
    this.totals = totals;
    this.checks = checks;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(SignalsServiceGrpc.getServiceDescriptor())
        .stream(SignalsServiceGrpc.getAskSignalsMethod(), this::ask).build();
  }

  private void ask(SignalsCall call, Replies<DataframePart> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Snapshot snapshot =
        call.hasRevision() ? snapshots.at(dataset, call.getRevision()) : snapshots.current(dataset);
    EntityFilter entities = new EntityFilter(call.getEntitiesList());
    SignalAnswer answer =
        switch (call.getQuestionCase()) {
          case FIND -> searches.prepare(snapshot, call);
          case VALUES -> values.prepare(snapshot, call, entities);
          case GROUPS -> groups.prepare(snapshot, call);
          case TOTALS -> totals.prepare(entities);
          case CHECK -> checks.prepare(snapshot, call);
          case QUESTION_NOT_SET -> throw ReelhouseException.invalid("The call has no question");
        };
    Schema schema =
        new Schema(
            answer.fields(),
            Map.of("revision", Long.toString(snapshot.revision()), "index", answer.timeline()));
    if (call.getSchemaOnly()) {
      replies.send(Dataframes.encode(new BatchBuilder(schema).build()));
    } else {
      answer
          .rows()
          .accept(
              plans.choose(snapshot, call.getSegments()),
              batch -> replies.send(Dataframes.encode(batch)));
    }
  }
}
