package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.schema.Descriptor;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Makes the chunks of a live stream compact. Small temporal chunks are merged, and a static chunk
 * is dropped once newer ones have overwritten all its components.
 */
public final class StreamMerger {
  /** Past this, the static chunks that are waiting to be overwritten are written out. */
  private static final long MAX_HELD_BYTES = 24 << 20;

  private record Slot(String entityPath, Descriptor component) {}

  private record Winner(Tuid rowId, HeldChunk chunk) {}

  private static final class HeldChunk {
    final byte[] stream;
    int slotsWon;

    HeldChunk(byte[] stream) {
      this.stream = stream;
    }
  }

  private final Consumer<byte[]> chunks;
  private final ChunkMerger temporal;
  private final Map<Slot, Winner> winners = new HashMap<>();
  private final Set<HeldChunk> held = new LinkedHashSet<>();
  private long heldBytes;

  /** {@code chunks} gets the IPC stream of each chunk of the result. */
  public StreamMerger(Consumer<byte[]> chunks) {
    this.chunks = chunks;
    temporal = new ChunkMerger(chunks);
  }

  /** Adds a chunk as it arrived, or fails with {@code DAMAGED_DATA}. */
  public void add(ArrowMsg message) {
    var _ = Ipc.checked(() -> add(ChunkBatches.Stored.of(0, message)));
  }

  /** Adds all the chunks of a layer. */
  public void add(StoredLayer layer) {
    ChunkBatches.scan(layer, _ -> true, stored -> layer.checked(() -> add(stored)));
  }

  /** Writes what is still held. */
  public void finish() {
    temporal.flushAll();
    flushStatic();
  }

  /** Returns whether the chunk was held back or merged, rather than passed on as it is. */
  private boolean add(ChunkBatches.Stored stored) {
    boolean isTaken = stored.chunk().isStatic() ? hold(stored) : temporal.merge(stored);
    if (!isTaken) {
      chunks.accept(stored.bytes());
    }
    return isTaken;
  }

  private boolean hold(ChunkBatches.Stored stored) {
    Chunk chunk = stored.chunk();
    // Readers rank the rows of a larger chunk by rules of their own, so it stays whatever follows.
    if (chunk.rows() != 1
        || chunk.components().isEmpty()
        || chunk.components().values().stream().anyMatch(cells -> cells.isNull(0))) {
      return false;
    }
    Winner candidate = new Winner(chunk.rowId(0), new HeldChunk(stored.bytes()));
    for (Descriptor component : chunk.components().keySet()) {
      Slot slot = new Slot(chunk.entityPath(), component);
      Winner before = winners.get(slot);
      if (before == null || before.rowId.compareTo(candidate.rowId) < 0) {
        winners.put(slot, candidate);
        candidate.chunk.slotsWon++;
        if (before != null && --before.chunk.slotsWon == 0 && held.remove(before.chunk)) {
          heldBytes -= before.chunk.stream.length;
        }
      }
    }
    if (candidate.chunk.slotsWon > 0) {
      held.add(candidate.chunk);
      heldBytes += candidate.chunk.stream.length;
    }
    if (heldBytes > MAX_HELD_BYTES) {
      flushStatic();
    }
    return true;
  }

  private void flushStatic() {
    held.forEach(chunk -> chunks.accept(chunk.stream));
    held.clear();
    winners.clear();
    heldBytes = 0;
  }
}
