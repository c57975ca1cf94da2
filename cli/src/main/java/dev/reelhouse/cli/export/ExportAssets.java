package dev.reelhouse.cli.export;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.GetAssetsForSegmentRequest;
import dev.reelhouse.proto.cloud.GetAssetsForSegmentResponse;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.service.Protos;
import java.io.IOException;
import java.util.Iterator;

/**
 * The recordings that a viewer opens along with a segment. They have no revision of the dataset.
 */
record ExportAssets(Client client, Tuid dataset) {
  void forEachChunk(String segment, ExportSource.ChunkVisitor visitor) throws IOException {
    var request =
        GetAssetsForSegmentRequest.newBuilder().setSegmentId(Protos.segmentId(segment)).build();
    Iterator<GetAssetsForSegmentResponse> replies =
        RerunCloudServiceGrpc.newBlockingStub(client.channel(dataset)).getAssetsForSegment(request);
    while (replies.hasNext()) {
      GetAssetsForSegmentResponse assets = replies.next();
      if (assets.getAssetSegmentIdsCount() > 0) {
        var query =
            Output.row(
                "dataset_id", Protos.tuid(assets.getAssetsEntry().getId()).toString(),
                "segments", assets.getAssetSegmentIdsList().stream().map(SegmentId::getId).toList(),
                "op", "chunks");
        ExportSource.forEachChunk(FlightCalls.get(client, query), visitor);
      }
    }
  }
}
