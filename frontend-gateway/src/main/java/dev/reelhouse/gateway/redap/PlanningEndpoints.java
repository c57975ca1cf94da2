package dev.reelhouse.gateway.redap;

import static dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.*;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.live.Viewers;
import dev.reelhouse.proto.cloud.DirectUrlMode;
import dev.reelhouse.proto.cloud.FindChunksRequest;
import dev.reelhouse.proto.cloud.FindChunksResponse;
import dev.reelhouse.proto.cloud.GetRrdManifestRequest;
import dev.reelhouse.proto.cloud.GetRrdManifestResponse;
import dev.reelhouse.proto.cloud.QueryDatasetRequest;
import dev.reelhouse.proto.cloud.QueryDatasetResponse;
import dev.reelhouse.proto.common.ScanParameters;
import dev.reelhouse.proto.registry.FindChunksCall;
import dev.reelhouse.proto.registry.GetRrdManifestCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub;
import dev.reelhouse.proto.registry.QueryDatasetCall;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.Objects;
import org.springframework.stereotype.Component;

/** The calls that hand out chunk keys. */
@Component
final class PlanningEndpoints implements RedapEndpoints {
  private final Entries entries;
  private final ManifestRegistryServiceBlockingStub registry;
  private final Viewers viewers;

  PlanningEndpoints(Entries entries, InternalChannels channels, Viewers viewers) {
    this.viewers = viewers;
    this.entries = entries;
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(getFindChunksMethod(), this::findChunks);
    rpcs.stream(getQueryDatasetMethod(), this::query);
    rpcs.stream(getGetRrdManifestMethod(), this::manifest);
  }

  private void findChunks(FindChunksRequest request, Replies<FindChunksResponse> replies) {
    var call = FindChunksCall.newBuilder().setRequest(request);
    entries.streamFromDataset(entry -> registry.findChunks(call.setEntry(entry).build()), replies);
  }

  private void manifest(GetRrdManifestRequest request, Replies<GetRrdManifestResponse> replies) {
    var call = GetRrdManifestCall.newBuilder().setRequest(request);
    entries.streamFromDataset(
        entry ->
            Objects.requireNonNullElseGet(
                viewers.follow(entry, request),
                () -> registry.getRrdManifest(call.setEntry(entry).build())),
        replies);
  }

  private void query(QueryDatasetRequest request, Replies<QueryDatasetResponse> replies) {
    if (request.getSelectAllEntityPaths() && request.getEntityPathsCount() > 0) {
      throw ReelhouseException.invalid(
          "entity_paths must be empty when select_all_entity_paths is set");
    }
    PartitionNames names = PartitionNames.ofClient();
    QueryDatasetCall.Builder call =
        QueryDatasetCall.newBuilder()
            .addAllPartitionIds(request.getSegmentIdsList())
            .addAllPartitionIds(request.getPartitionIdsList())
            .addAllChunkIds(request.getChunkIdsList())
            .addAllEntityPaths(request.getEntityPathsList())
            .setOnlyListedEntities(!request.getSelectAllEntityPaths())
            .addAllFuzzyDescriptors(request.getFuzzyDescriptorsList())
            .setExcludeStaticData(request.getExcludeStaticData())
            .setExcludeTemporalData(request.getExcludeTemporalData())
            .setDirectUrlMode(directUrlMode(request))
            .setClientProtocolLevel(request.getClientMeta().getProtocolLevel());
    if (request.hasQuery()) {
      call.setQuery(request.getQuery());
    }
    if (request.hasScanParameters()) {
      ScanParameters scan = request.getScanParameters();
      call.setScanParameters(
          scan.toBuilder().clearColumns().addAllColumns(names.fromClient(scan.getColumnsList())));
    }
    entries.streamFromDataset(
        entry -> registry.queryDataset(call.setEntry(entry).build()),
        reply ->
            replies.send(
                reply.hasData()
                    ? reply.toBuilder().setData(names.toClient(reply.getData())).build()
                    : reply));
  }

  private static DirectUrlMode directUrlMode(QueryDatasetRequest request) {
    if (!request.getGenerateDirectUrls()) {
      return DirectUrlMode.DIRECT_URL_MODE_OMIT;
    }
    return request.getUnsignedDirectUrls()
        ? DirectUrlMode.DIRECT_URL_MODE_UNSIGNED
        : DirectUrlMode.DIRECT_URL_MODE_SIGNED;
  }
}
