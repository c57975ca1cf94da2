package dev.reelhouse.registry.planning;

import dev.reelhouse.proto.cloud.GetRrdManifestRequest;
import dev.reelhouse.proto.cloud.GetRrdManifestResponse;
import dev.reelhouse.proto.registry.GetRrdManifestCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.registry.api.FirstReply;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.SegmentView;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import org.springframework.stereotype.Component;

/** The manifest of one segment: the chunks of all its layers, each with its key. */
@Component
public final class ManifestEndpoints implements RegistryEndpoints {
  private final Snapshots snapshots;
  private final EncodedManifests manifests;

  ManifestEndpoints(Snapshots snapshots, EncodedManifests manifests) {
    this.snapshots = snapshots;
    this.manifests = manifests;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(ManifestRegistryServiceGrpc.getGetRrdManifestMethod(), this::forViewer);
  }

  private void forViewer(GetRrdManifestCall call, Replies<GetRrdManifestResponse> replies) {
    var _ = send(DatasetRef.of(call.getEntry()), call.getRequest(), replies);
  }

  /** Answers a request, and gives the state of the dataset that it was answered from. */
  public SegmentView send(
      DatasetRef dataset, GetRrdManifestRequest request, Replies<GetRrdManifestResponse> replies) {
    SegmentView snapshot = NamedSegments.view(snapshots, dataset, request.getSegmentId());
    snapshot.checkClient(request.getClientMeta().getProtocolLevel());
    FirstReply first = new FirstReply(dataset.entryId(), snapshot.revision());
    manifests.send(
        dataset,
        snapshot.segment(request.getSegmentId().getId()),
        part -> {
          var reply = GetRrdManifestResponse.newBuilder().setRrdManifest(part);
          first.mark(reply::setMeta);
          replies.send(reply.build());
        });
    return snapshot;
  }

  /** Goes on with an answer: sends the chunks of layers that the segment has gained since. */
  public void sendMore(
      DatasetRef dataset, Segment gained, Replies<GetRrdManifestResponse> replies) {
    manifests.encode(
        dataset,
        gained,
        part -> replies.send(GetRrdManifestResponse.newBuilder().setRrdManifest(part).build()));
  }
}
