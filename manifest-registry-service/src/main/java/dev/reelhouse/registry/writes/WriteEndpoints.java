package dev.reelhouse.registry.writes;

import com.google.protobuf.Empty;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.WriteChunksCall;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.LayerRules;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.service.Rpcs;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.springframework.stereotype.Component;

/** WriteChunks: one stream becomes one commit, with a {@code base} layer for each segment in it. */
@Component
final class WriteEndpoints implements RegistryEndpoints {
  /** Each has a file open until the stream ends. */
  private static final int MAX_SEGMENTS = 1000;

  private final ManagedLayers managed;
  private final Snapshots snapshots;
  private final Commits commits;
  private final Packs packs;

  WriteEndpoints(ManagedLayers managed, Snapshots snapshots, Commits commits, Packs packs) {
    this.managed = managed;
    this.snapshots = snapshots;
    this.commits = commits;
    this.packs = packs;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.upload(ManifestRegistryServiceGrpc.getWriteChunksMethod(), this::write);
  }

  private Empty write(Iterator<WriteChunksCall> calls) {
    WriteChunksCall first = calls.next();
    DatasetRef dataset = DatasetRef.of(first.getEntry());
    Heads.checkWritable(snapshots.current(dataset).head());
    Map<String, ManagedLayers.Writer> writers = new LinkedHashMap<>();
    try (NewLayers pending = new NewLayers(packs)) {
      if (first.hasChunk()) {
        add(dataset, first, writers);
      }
      calls.forEachRemaining(call -> add(dataset, call, writers));
      List<Layer> layers = writers.values().stream().map(writer -> writer.store(pending)).toList();
      pending.finish();
      var rules = new LayerRules(dataset, IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR);
      commits.commit(dataset, "write chunks", draft -> rules.admitAll(draft, layers));
    } finally {
      writers.values().forEach(ManagedLayers.Writer::close);
    }
    return Empty.getDefaultInstance();
  }

  private void add(
      DatasetRef dataset, WriteChunksCall call, Map<String, ManagedLayers.Writer> writers) {
    byte[] chunk = call.getChunk().getPayload().toByteArray();
    Map<String, String> metadata = Ipc.readSchema(ByteBuffer.wrap(chunk)).getCustomMetadata();
    String segmentId =
        metadata.getOrDefault("rerun:segment_id", metadata.get("rerun:partition_id"));
    if (segmentId == null) {
      throw ReelhouseException.invalid(
          "A chunk's schema metadata has neither rerun:segment_id nor rerun:partition_id");
    }
    if (writers.size() == MAX_SEGMENTS && !writers.containsKey(segmentId)) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "One stream writes to at most " + MAX_SEGMENTS + " segments");
    }
    writers.computeIfAbsent(segmentId, id -> managed.newWriter(dataset, id, Layer.BASE)).add(chunk);
  }
}
