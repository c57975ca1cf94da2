package dev.reelhouse.gateway.redap;

import static dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.*;

import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.cloud.DeleteSegmentPropertiesRequest;
import dev.reelhouse.proto.cloud.DeleteSegmentPropertiesResponse;
import dev.reelhouse.proto.cloud.GetSegmentPropertiesRequest;
import dev.reelhouse.proto.cloud.GetSegmentPropertiesResponse;
import dev.reelhouse.proto.cloud.SetSegmentPropertiesRequest;
import dev.reelhouse.proto.cloud.SetSegmentPropertiesResponse;
import dev.reelhouse.proto.registry.DeleteSegmentPropertiesCall;
import dev.reelhouse.proto.registry.GetSegmentPropertiesCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub;
import dev.reelhouse.proto.registry.SetSegmentPropertiesCall;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import org.springframework.stereotype.Component;

/** The mutable properties of segments. */
@Component
final class RedapPropertyEndpoints implements RedapEndpoints {
  private final Entries entries;
  private final ManifestRegistryServiceBlockingStub registry;

  RedapPropertyEndpoints(Entries entries, InternalChannels channels) {
    this.entries = entries;
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(getGetSegmentPropertiesMethod(), this::get);
    rpcs.unary(getSetSegmentPropertiesMethod(), this::set);
    rpcs.unary(getDeleteSegmentPropertiesMethod(), this::delete);
  }

  private void get(
      GetSegmentPropertiesRequest request, Replies<GetSegmentPropertiesResponse> replies) {
    var call = GetSegmentPropertiesCall.newBuilder().setRequest(request);
    entries.streamFromDataset(
        entry -> registry.getSegmentProperties(call.setEntry(entry).build()), replies);
  }

  private SetSegmentPropertiesResponse set(SetSegmentPropertiesRequest request) {
    var call = SetSegmentPropertiesCall.newBuilder().setRequest(request);
    return entries.withDataset(
        entry -> registry.setSegmentProperties(call.setEntry(entry).build()));
  }

  private DeleteSegmentPropertiesResponse delete(DeleteSegmentPropertiesRequest request) {
    var call = DeleteSegmentPropertiesCall.newBuilder().setRequest(request);
    entries.withDataset(entry -> registry.deleteSegmentProperties(call.setEntry(entry).build()));
    return DeleteSegmentPropertiesResponse.getDefaultInstance();
  }
}
