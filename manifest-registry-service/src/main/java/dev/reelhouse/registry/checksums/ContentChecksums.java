package dev.reelhouse.registry.checksums;

import com.google.common.collect.Lists;
import com.google.common.hash.HashCode;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayersRelocated;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.derived.Derivation;
import dev.reelhouse.registry.derived.DerivedData;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.ChunkChecksums;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ObjectStore;
import java.nio.charset.StandardCharsets;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/**
 * The checksums of a layer's chunks, as a kind of derived data. The first reading also fixes the
 * layer's digest in the database, and every later one must agree with it.
 */
@Component
public final class ContentChecksums implements Derivation {
  private static final int JOB_BUFFER_BYTES = 8 << 20;

  /** Dozens of checks run side by side in one task. */
  private static final int CHECK_BUFFER_BYTES = 1 << 20;

  /**
   * How far the checksums of a dataset are.
   *
   * @param digest of the whole content, once every layer has its checksums
   */
  public record Progress(int layersDone, Optional<String> digest) {}

  private final DerivedData derived;
  private final LayerDigestDao digests;
  private final Packs packs;
  private final ObjectStore store;

  ContentChecksums(DerivedData derived, LayerDigestDao digests, Packs packs, ObjectStore store) {
    this.derived = derived;
    this.digests = digests;
    this.packs = packs;
    this.store = store;
  }

  @Override
  public String kind() {
    return "checksums";
  }

  @Override
  public int version() {
    return ChunkChecksums.VERSION;
  }

  @Override
  public byte[] derive(Layer layer, StoredLayer chunks) {
    return take(layer).bytes();
  }

  /** Reads a layer, and fails if it has a digest that it no longer matches. */
  ChunkChecksums take(Layer layer) {
    ChunkChecksums.Taken taken = read(layer, layer.file(), JOB_BUFFER_BYTES);
    digests.insertIfAbsent(layer.id(), taken.digest());
    compare(layer, layer.file(), taken);
    return taken.checksums();
  }

  /** The ids of those layers whose checksums have been taken. */
  public Set<Long> taken(List<Layer> layers) {
    return digests.find(Lists.transform(layers, Layer::id)).keySet();
  }

  /** Reads all of a layer's chunks from a file, and fails if it has checksums that they fail. */
  public void check(Layer layer, RegisteredFile file) {
    compare(layer, file, read(layer, file, CHECK_BUFFER_BYTES));
  }

  /** The digest is that of the layers which the dataset has now, wherever their files lie. */
  public Progress progress(Snapshot dataset) {
    List<Layer> layers =
        Snapshot.layersOf(dataset.segments().values()).stream()
            .sorted(Comparator.comparing(Layer::segmentId).thenComparing(Layer::name))
            .toList();
    Map<Long, HashCode> found = digests.find(Lists.transform(layers, Layer::id));
    Hasher whole = Hashing.sha256().newHasher();
    for (Layer layer : layers) {
      HashCode digest = found.get(layer.id());
      if (digest == null) {
        return new Progress(found.size(), Optional.empty());
      }
      // No name holds a NUL.
      String entry = String.join("\0", layer.segmentId(), layer.name(), digest.toString(), "");
      whole.putString(entry, StandardCharsets.UTF_8);
    }
    return new Progress(found.size(), Optional.of("sha256:" + whole.hash()));
  }

  /** Runs in the commit's transaction. */
  @EventListener
  void keepForRelocatedLayers(LayersRelocated commit) {
    // In this order, since checksums are stored after their digest, and must never be without it.
    derived.carryOver(this, commit);
    digests.carryOver(commit.oldIds());
  }

  private ChunkChecksums.Taken read(Layer layer, RegisteredFile file, int bufferBytes) {
    ChunkIndex index = packs.index(layer.span());
    return ChunkChecksums.take(
        store,
        new LayerFile(file),
        IntStream.range(0, index.chunkCount()).mapToObj(index::frame).toList(),
        bufferBytes,
        Rpcs::checkNotCancelled);
  }

  private void compare(Layer layer, RegisteredFile file, ChunkChecksums.Taken taken) {
    HashCode first = digests.find(List.of(layer.id())).get(layer.id());
    if (first != null && !first.equals(taken.digest())) {
      throw new ReelhouseException(
          ErrorCode.DAMAGED_DATA,
          "The file is damaged: its chunks fail the checksums that were taken for a frozen fork: "
              + file.url());
    }
  }
}
