package dev.reelhouse.registry.rows;

import dev.reelhouse.proto.rows.RowsServiceGrpc;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import org.springframework.stereotype.Component;

/** Binds {@code RowsService}. */
@Component
final class RowsService implements BindableService {
  private final RowPlans plans;
  private final LayerKeyframes keyframes;
  private final ChangeFeed changes;
  private final RowWrites writes;
  private final RewriteTasks rewrites;

  RowsService(
      RowPlans plans,
      LayerKeyframes keyframes,
      ChangeFeed changes,
      RowWrites writes,
      RewriteTasks rewrites) {
    this.plans = plans;
    this.keyframes = keyframes;
    this.changes = changes;
    this.writes = writes;
    this.rewrites = rewrites;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(RowsServiceGrpc.getServiceDescriptor())
            .unary(RowsServiceGrpc.getPlanRowsMethod(), plans::plan)
            .unary(RowsServiceGrpc.getGetRowSchemaMethod(), plans::schema)
            .stream(RowsServiceGrpc.getReadLayerIndexesMethod(), plans::indexes)
            .stream(RowsServiceGrpc.getReadKeyframesMethod(), keyframes::read)
            .stream(RowsServiceGrpc.getReadChangesMethod(), changes::read)
            .upload(RowsServiceGrpc.getPutRowsMethod(), writes::put)
            .unary(RowsServiceGrpc.getOptimizeMethod(), rewrites::optimize)
            .unary(RowsServiceGrpc.getCollectRowsMethod(), rewrites::collect)
            .build();
  }
}
