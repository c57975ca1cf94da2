package dev.reelhouse.registry.upkeep;

import dev.reelhouse.proto.registry.UpkeepServiceGrpc;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import org.springframework.stereotype.Component;

/** The calls that maintain and verify one dataset, or everything. */
@Component
final class UpkeepEndpoints implements BindableService {
  private final MaintenanceTask maintenance;
  private final VerifyTask verifier;

  UpkeepEndpoints(MaintenanceTask maintenance, VerifyTask verifier) {
    this.maintenance = maintenance;
    this.verifier = verifier;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(UpkeepServiceGrpc.getServiceDescriptor())
            .unary(
                UpkeepServiceGrpc.getMaintainMethod(),
                call ->
                    maintenance.maintain(
                        call.hasEntry() ? Handles.storageId(call.getEntry()) : null,
                        call.getRequest()))
            .stream(
                UpkeepServiceGrpc.getVerifyMethod(),
                (call, replies) ->
                    verifier
                        .verify(
                            call.hasEntry() ? Handles.storageId(call.getEntry()) : 0,
                            call.getFull())
                        .forEach(replies::send))
            .build();
  }
}
