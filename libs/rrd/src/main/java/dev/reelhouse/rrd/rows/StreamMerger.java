package dev.reelhouse.rrd.rows;

import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.EncodedChunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.schema.Descriptor;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * Makes the chunks of a live stream compact. Small temporal chunks are merged, and a static chunk
 * is dropped once newer ones have overwritten all its components.
 */
public final class StreamMerger {
  /** Past this, the static chunks that are waiting to be overwritten are written out. */
  private static final long MAX_HELD_BYTES = 48 << 20;

  private record Slot(String entityPath, Descriptor component) {}

  private record Winner(Tuid rowId, HeldChunk chunk) {}

  private static final class HeldChunk {
    final EncodedChunk encoded;
    int slotsWon;

    HeldChunk(EncodedChunk encoded) {
      this.encoded = encoded;
    }

    long bytes() {
      return (long) encoded.plainBytes() + encoded.payload().size();
    }
  }

  private final Consumer<EncodedChunk> chunks;
  private final ChunkMerger temporal;
  private final Map<Slot, Winner> winners = new HashMap<>();
  private final Set<HeldChunk> held = new LinkedHashSet<>();
  private long heldBytes;

  /** {@code chunks} gets each chunk of the result. */
  public StreamMerger(Consumer<EncodedChunk> chunks) {
    this.chunks = chunks;
    temporal = new ChunkMerger(stream -> chunks.accept(EncodedChunk.of(stream)));
  }

  /** Adds a chunk as it arrived. A malformed one gives {@code DAMAGED_DATA}, here or later. */
  public void add(ArrowMsg message) {
    var _ = Ipc.checked(() -> take(message));
  }

  /** Adds all the chunks of a layer that Reelhouse wrote. */
  public void add(StoredLayer layer) {
    ChunkIndex index = layer.index();
    layer
        .file()
        .forEachMessage(
            layer.store(),
            IntStream.range(0, index.chunkCount()).mapToObj(index::frame).toList(),
            message -> layer.checked(() -> take(message)));
  }

  /** Writes what is still held. */
  public void finish() {
    var _ =
        Ipc.checked(
            () -> {
              temporal.flushAll();
              flushStatic();
              return true;
            });
  }

  /** Returns whether the chunk was held back or merged, rather than passed on as it is. */
  private boolean take(ArrowMsg message) {
    ByteBuffer stream = Chunk.payload(message);
    if (temporal.mergeIfFamiliar(stream)) {
      return true;
    }
    Batch batch = Ipc.read(stream);
    Chunk chunk = Chunk.of(batch);
    var encoded =
        new EncodedChunk(chunk, message.getCompression(), message.getPayload(), stream.remaining());
    boolean isTaken =
        chunk.isStatic()
            ? hold(encoded)
            : temporal.merge(new ChunkBatches.Stored(0, stream, batch, chunk));
    if (!isTaken) {
      chunks.accept(encoded.withoutIdleCompression(stream));
    }
    return isTaken;
  }

  private boolean hold(EncodedChunk encoded) {
    Chunk chunk = encoded.chunk();
    // Readers rank a chunk with empty cells by rules of their own, so it stays whatever follows.
    if (chunk.rows() == 0
        || chunk.components().isEmpty()
        || chunk.components().values().stream()
            .anyMatch(cells -> IntStream.range(0, chunk.rows()).anyMatch(cells::isNull))) {
      return false;
    }
    // The payload may be a slice of a much larger read, which it would keep on the heap.
    ByteString payload = ByteString.copyFrom(encoded.payload().asReadOnlyByteBuffer());
    var copy = new EncodedChunk(chunk, encoded.compression(), payload, encoded.plainBytes());
    Tuid newest =
        IntStream.range(0, chunk.rows()).mapToObj(chunk::rowId).max(Tuid::compareTo).orElseThrow();
    Winner candidate = new Winner(newest, new HeldChunk(copy));
    for (Descriptor component : chunk.components().keySet()) {
      Slot slot = new Slot(chunk.entityPath(), component);
      Winner before = winners.get(slot);
      if (before == null || before.rowId.compareTo(candidate.rowId) < 0) {
        winners.put(slot, candidate);
        candidate.chunk.slotsWon++;
        if (before != null && --before.chunk.slotsWon == 0 && held.remove(before.chunk)) {
          heldBytes -= before.chunk.bytes();
        }
      }
    }
    if (candidate.chunk.slotsWon > 0) {
      held.add(candidate.chunk);
      heldBytes += candidate.chunk.bytes();
    }
    if (heldBytes > MAX_HELD_BYTES) {
      flushStatic();
    }
    return true;
  }

  private void flushStatic() {
    held.forEach(chunk -> chunks.accept(chunk.encoded));
    held.clear();
    winners.clear();
    heldBytes = 0;
  }
}
