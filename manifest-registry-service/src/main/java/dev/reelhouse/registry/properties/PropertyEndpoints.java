package dev.reelhouse.registry.properties;

import com.google.common.collect.Lists;
import com.google.protobuf.Empty;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.GetSegmentPropertiesResponse;
import dev.reelhouse.proto.cloud.SegmentIds;
import dev.reelhouse.proto.cloud.SegmentProperties;
import dev.reelhouse.proto.cloud.SetSegmentPropertiesResponse;
import dev.reelhouse.proto.registry.DeleteSegmentPropertiesCall;
import dev.reelhouse.proto.registry.FindAssetsCall;
import dev.reelhouse.proto.registry.GetSegmentPropertiesCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.SetSegmentPropertiesCall;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.springframework.stereotype.Component;

/** Mutable properties, and which assets they give to a segment. */
@Component
final class PropertyEndpoints implements RegistryEndpoints {
  private static final int SEGMENTS_PER_REPLY = 16;

  private final MutableProperties properties;
  private final Snapshots snapshots;
  private final Heads heads;

  PropertyEndpoints(MutableProperties properties, Snapshots snapshots, Heads heads) {
    this.properties = properties;
    this.snapshots = snapshots;
    this.heads = heads;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(ManifestRegistryServiceGrpc.getGetSegmentPropertiesMethod(), this::get)
        .unary(ManifestRegistryServiceGrpc.getSetSegmentPropertiesMethod(), this::set)
        .unary(ManifestRegistryServiceGrpc.getDeleteSegmentPropertiesMethod(), this::delete)
        .unary(ManifestRegistryServiceGrpc.getFindAssetsMethod(), this::findAssets);
  }

  private void get(GetSegmentPropertiesCall call, Replies<GetSegmentPropertiesResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    // Fails for a deleted dataset.
    heads.read(dataset.storageId());
    List<String> ids = Names.of(call.getRequest().getSegmentIdsList()).stream().distinct().toList();
    if (ids.isEmpty()) {
      throw ReelhouseException.invalid("segment_ids names no segment");
    }
    for (List<String> part : Lists.partition(ids, SEGMENTS_PER_REPLY)) {
      List<SegmentProperties> found = properties.read(dataset, part);
      if (!found.isEmpty()) {
        replies.send(GetSegmentPropertiesResponse.newBuilder().addAllSegments(found).build());
      }
    }
  }

  private SetSegmentPropertiesResponse set(SetSegmentPropertiesCall call) {
    long revision = properties.write(DatasetRef.of(call.getEntry()), call.getRequest());
    return SetSegmentPropertiesResponse.newBuilder().setRevision(revision).build();
  }

  private Empty delete(DeleteSegmentPropertiesCall call) {
    properties.delete(DatasetRef.of(call.getEntry()), call.getRequest().getSegmentsList());
    return Empty.getDefaultInstance();
  }

  private SegmentIds findAssets(FindAssetsCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    Set<String> assets = new LinkedHashSet<>(snapshots.current(dataset).segments().keySet());
    for (SegmentProperties asset : properties.read(dataset, List.copyOf(assets))) {
      AssetRule rule = new AssetRule(Dataframes.decode(asset.getProperties()));
      if (!(call.hasSegmentId()
          ? rule.appliesTo(call.getSegmentId().getId())
          : rule.appliesByDefault())) {
        assets.remove(asset.getSegmentId().getId());
      }
    }
    return SegmentIds.newBuilder()
        .addAllIds(assets.stream().map(Protos::segmentId).toList())
        .build();
  }
}
