package dev.reelhouse.gateway.redap;

import static dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.*;

import com.google.common.collect.Iterators;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.entries.EntryHeaders;
import dev.reelhouse.gateway.versions.RegisterCalls;
import dev.reelhouse.proto.cloud.RegisterWithDatasetRequest;
import dev.reelhouse.proto.cloud.RegisterWithDatasetResponse;
import dev.reelhouse.proto.cloud.UnregisterFromDatasetRequest;
import dev.reelhouse.proto.cloud.UnregisterFromDatasetResponse;
import dev.reelhouse.proto.cloud.WriteChunksRequest;
import dev.reelhouse.proto.cloud.WriteChunksResponse;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.proto.registry.UnregisterCall;
import dev.reelhouse.proto.registry.WriteChunksCall;
import dev.reelhouse.service.ClientStreams;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.Iterator;
import org.springframework.stereotype.Component;

/** Adding layers to a dataset, and taking them away. */
@Component
final class RedapRegistrationEndpoints implements RedapEndpoints {
  private final Entries entries;
  private final ManifestRegistryServiceBlockingStub registry;

  RedapRegistrationEndpoints(Entries entries, InternalChannels channels) {
    this.entries = entries;
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(getRegisterWithDatasetMethod(), this::register);
    rpcs.stream(getUnregisterFromDatasetMethod(), this::unregister);
    rpcs.upload(getWriteChunksMethod(), this::writeChunks);
  }

  private RegisterWithDatasetResponse register(RegisterWithDatasetRequest request) {
    RegisterCall.Builder call =
        RegisterCalls.of(request).setRefuseOnlyDuplicates(ClientVersion.isBefore(41));
    var reply =
        entries.withDataset(entry -> registry.registerWithDataset(call.setEntry(entry).build()));
    return reply.toBuilder().setData(PartitionNames.ofClient().toClient(reply.getData())).build();
  }

  private void unregister(
      UnregisterFromDatasetRequest request, Replies<UnregisterFromDatasetResponse> replies) {
    var call = UnregisterCall.newBuilder().setRequest(request);
    replies.send(entries.withDataset(entry -> registry.unregister(call.setEntry(entry).build())));
  }

  private WriteChunksResponse writeChunks(Iterator<WriteChunksRequest> requests) {
    // A stream cannot be sent twice, so a cached handle will not do.
    DatasetHandle entry = entries.resolveDataset(EntryHeaders.ref()).getHandle();
    if (requests.hasNext()) {
      ClientStreams.send(
          registry.getChannel(),
          ManifestRegistryServiceGrpc.getWriteChunksMethod(),
          Iterators.transform(
              requests,
              request ->
                  WriteChunksCall.newBuilder()
                      .setEntry(entry)
                      .setChunk(request.getChunk())
                      .build()));
    }
    return WriteChunksResponse.getDefaultInstance();
  }
}
