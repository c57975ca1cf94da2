package dev.reelhouse.gateway.fetch;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.registry.ChunkChecksumsCall;
import dev.reelhouse.proto.registry.FrozenForkServiceGrpc;
import dev.reelhouse.proto.registry.LayerLocation;
import dev.reelhouse.proto.registry.LayerLocations;
import dev.reelhouse.proto.registry.LocateLayersCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub;
import dev.reelhouse.rrd.ChunkAddress;
import dev.reelhouse.rrd.ChunkChecksums;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RegisteredFileProtos;
import dev.reelhouse.service.InternalChannels;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/** Finds the files that chunk keys lead to. A layer never moves, so its file is cached for good. */
@Component
public final class LayerFiles {
  /** About what an entry takes on the heap, beside the two copies of its URL. */
  private static final int ENTRY_BYTES = 500;

  /** The dataset is part of the id, because it is the dataset that a caller may or may not read. */
  public record Id(long storageId, long layerId) {
    public static Id of(ChunkAddress address) {
      return new Id(address.storageId(), address.layerId());
    }
  }

  private final ManifestRegistryServiceBlockingStub registry;
  private final Entries entries;
  private final Cache<Id, LayerFile> files;

  LayerFiles(InternalChannels channels, Entries entries, MemoryBudget budget) {
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
    this.entries = entries;
    files =
        budget.cache(
            "layer_files",
            (_, file) ->
                ENTRY_BYTES
                    + 2L * file.object().location().toString().length()
                    + (file.checksums() instanceof ChunkChecksums sums ? sums.bytes().length : 0));
  }

  /**
   * Has a file for every id. Fails unless each is a layer of a dataset that the caller may read.
   */
  public Map<Id, LayerFile> locate(Collection<Id> ids) {
    ids.stream().mapToLong(Id::storageId).distinct().forEach(entries::checkReadable);
    Map<Id, LayerFile> found = new HashMap<>(files.getAllPresent(ids));
    Map<Long, LocateLayersCall.Builder> calls = new HashMap<>();
    for (Id id : ids) {
      if (!found.containsKey(id)) {
        calls
            .computeIfAbsent(id.storageId(), LocateLayersCall.newBuilder()::setStorageId)
            .addLayerIds(id.layerId());
      }
    }
    calls.values().forEach(call -> askRegistry(call.build(), found));
    if (!found.keySet().containsAll(ids)) {
      throw ReelhouseException.notFound("A chunk_key names a layer that is gone: query again");
    }
    return found;
  }

  private void askRegistry(LocateLayersCall call, Map<Id, LayerFile> found) {
    LayerLocations located = registry.locateLayers(call);
    Set<Long> needChecksums =
        located.getLayersList().stream()
            .filter(layer -> located.getFrozen() && !layer.getChecksummed())
            .map(LayerLocation::getLayerId)
            .collect(Collectors.toSet());
    Map<Long, ChunkChecksums> checksums = readChecksums(call.getStorageId(), needChecksums);
    for (LayerLocation layer : located.getLayersList()) {
      Id id = new Id(call.getStorageId(), layer.getLayerId());
      var file = new LayerFile(RegisteredFileProtos.decode(layer), checksums.get(id.layerId()));
      found.put(id, file);
      // Until its checksums are taken, every read asks again.
      if (file.checksums() != null || !needChecksums.contains(id.layerId())) {
        files.put(id, file);
      }
    }
  }

  private Map<Long, ChunkChecksums> readChecksums(long storageId, Set<Long> layerIds) {
    Map<Long, ChunkChecksums> found = new HashMap<>();
    if (!layerIds.isEmpty()) {
      FrozenForkServiceGrpc.newBlockingStub(registry.getChannel())
          .readChunkChecksums(
              ChunkChecksumsCall.newBuilder()
                  .setStorageId(storageId)
                  .addAllLayerIds(layerIds)
                  .build())
          .forEachRemaining(
              layer ->
                  found.put(
                      layer.getLayerId(), new ChunkChecksums(layer.getChecksums().toByteArray())));
    }
    return found;
  }
}
