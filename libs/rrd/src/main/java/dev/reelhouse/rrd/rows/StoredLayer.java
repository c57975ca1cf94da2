package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.storage.ObjectStore;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A layer that rows are read from.
 *
 * @param id keys the cache, so it must never name other bytes
 * @param keyframes gives null if they are not stored
 */
public record StoredLayer(
    long id,
    ChunkIndex index,
    LayerFile file,
    ObjectStore store,
    Supplier<@Nullable KeyframeIndex> keyframes) {
  public StoredLayer(long id, ChunkIndex index, LayerFile file, ObjectStore store) {
    this(id, index, file, store, () -> null);
  }

  /** Reads chunks, whose numbers must ascend. */
  List<ArrowMsg> read(List<Integer> chunks) {
    return file.readMessages(store, chunks.stream().map(index::frame).toList());
  }

  /** Decodes chunks, whose numbers must ascend, and visits them in order. It caches nothing. */
  public void forEachChunk(List<Integer> chunks, Consumer<Chunk> visitor) {
    Iterator<Integer> numbers = chunks.iterator();
    file.forEachMessage(
        store,
        chunks.stream().map(index::frame).toList(),
        message -> {
          Chunk chunk = checked(() -> Chunk.decode(message));
          checkId(numbers.next(), chunk);
          checked(
              () -> {
                visitor.accept(chunk);
                return chunk;
              });
        });
  }

  /** Fails unless a chunk that was read has the id that the index expects in its place. */
  void checkId(int number, Chunk chunk) {
    file.checkChunkId(chunk, index.chunkId(number));
  }

  /** Runs code that follows offsets in this layer's chunks, and names the file if they are bad. */
  <T> T checked(Supplier<T> read) {
    try {
      return Ipc.checked(read);
    } catch (ReelhouseException e) {
      String message = "A chunk cannot be read, because %s: %s";
      throw new ReelhouseException(
          e.code(), message.formatted(e.getMessage(), file.object().location()), e);
    }
  }
}
