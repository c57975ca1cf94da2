package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.Parser;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.SetStoreInfo;
import dev.reelhouse.proto.logmsg.StoreInfo;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** Reads a file message by message, with memory for one window and one chunk. */
final class RrdScanner {
  static final int WINDOW_BYTES = 4 << 20;

  private final ObjectStore store;
  private final StoredObject object;
  private final MemoryAccount account;
  private final Map<StoreId, StoreIndexer> stores = new LinkedHashMap<>();

  /** Before Rerun 0.25 a chunk's store id has no application, which its announcement gives. */
  private final Map<StoreId, StoreId> completedIds = new HashMap<>();

  private ByteBuffer window = ByteBuffer.allocate(0);
  private int windowBytes;
  private long windowStart;
  private long position;
  private boolean ended;

  /** Each read after the first is twice as long, up to {@link #WINDOW_BYTES}. */
  RrdScanner(ObjectStore store, StoredObject object, int firstReadBytes, MemoryAccount account) {
    this.account = account;
    this.store = store;
    this.object = object;
    windowBytes = firstReadBytes;
  }

  /** Reads until {@code enough} accepts the stores seen so far, or the file has no more. */
  Set<StoreId> scanUntil(Predicate<Set<StoreId>> enough) {
    if (object.size() < Frames.STREAM_HEADER_BYTES) {
      throw ReelhouseException.damaged(
          object.size() == 0 ? "it is empty" : "it is too short to be a Rerun recording");
    }
    Frames.checkStreamHeader(read(0, Frames.STREAM_HEADER_BYTES));
    boolean more = true;
    while (more && !enough.test(stores.keySet())) {
      more = step();
    }
    return stores.keySet();
  }

  long position() {
    return position;
  }

  IndexedFile result() {
    List<IndexedStore> indexed = new ArrayList<>();
    stores.forEach((id, indexer) -> indexed.add(indexer.build(id)));
    ByteRange tail = LayerFile.fingerprintRange(position);
    long fingerprint = Frames.hash(read(tail.offset(), tail.length()));
    return new IndexedFile(
        object, indexed, position, fingerprint, !ended || position < object.size(), false);
  }

  /** Consumes one frame. Returns false where what is left is not a whole one. */
  private boolean step() {
    long left = object.size() - position;
    if (ended && left >= Frames.TRAILER_BYTES) {
      if (Frames.isTrailer(read(position, Frames.TRAILER_BYTES), 0)) {
        position += Frames.TRAILER_BYTES;
        return true;
      }
    }
    if (left >= Frames.STREAM_HEADER_BYTES && read(position, 4).getInt(0) == Frames.MAGIC) {
      Frames.checkStreamHeader(read(position, Frames.STREAM_HEADER_BYTES));
      position += Frames.STREAM_HEADER_BYTES;
      ended = false;
      return true;
    }
    if (ended || left < Frames.HEADER_BYTES) {
      return false;
    }
    ByteBuffer header = read(position, Frames.HEADER_BYTES);
    long kind = header.getLong(0);
    long length = header.getLong(8);
    if (kind < Frames.END
        || kind > Frames.BLUEPRINT_ACTIVATION
        || length < 0
        || length > left - Frames.HEADER_BYTES) {
      return false;
    }
    try {
      if (kind == Frames.STORE_INFO) {
        announce(message(SetStoreInfo.parser(), length).getInfo());
      } else if (kind == Frames.CHUNK) {
        addChunk(Frames.checkSize(length, "the message at byte " + position));
      }
    } catch (ReelhouseException e) {
      throw e.code() == ErrorCode.DAMAGED_DATA
          ? ReelhouseException.damaged("at byte " + position + ", " + e.getMessage())
          : e;
    }
    ended = kind == Frames.END;
    position += Frames.HEADER_BYTES + length;
    return true;
  }

  private void announce(StoreInfo info) {
    StoreId id = info.getStoreId();
    if (!id.hasApplicationId()) {
      completedIds.put(id, id.toBuilder().setApplicationId(info.getApplicationId()).build());
    }
    indexer(id);
  }

  private void addChunk(int length) {
    try (DecodingMemory memory = new DecodingMemory(account)) {
      // Most large chunks are images, which decode to the size that they are stored at.
      memory.need(Math.max(length, Math.min(2L * length, account.limitBytes())));
      ArrowMsg message = message(ArrowMsg.parser(), length);
      memory.need(length + Payloads.decodedBytes(message));
      add(message, length);
      if (length > WINDOW_BYTES) {
        window = ByteBuffer.allocate(0);
      }
    }
  }

  private void add(ArrowMsg message, int length) {
    ByteBuffer payload = Chunk.payload(message);
    Chunk chunk = Chunk.of(Ipc.read(payload));
    StoreIndexer indexer = indexer(message.getStoreId());
    var frame = new ByteRange(position, Frames.HEADER_BYTES + length);
    Ipc.checked(() -> indexer.add(chunk, frame, payload.limit()));
  }

  private StoreIndexer indexer(StoreId id) {
    return stores.computeIfAbsent(completedIds.getOrDefault(id, id), _ -> new StoreIndexer());
  }

  private <T> T message(Parser<T> parser, long length) {
    int size = Frames.checkSize(length, "the message at byte " + position);
    return Frames.parse(parser, read(position + Frames.HEADER_BYTES, size));
  }

  private ByteBuffer read(long offset, int length) {
    if (offset < windowStart || offset + length > windowStart + window.limit()) {
      // A local file may grow during the scan. What it already holds does not change.
      StoredObject source = object.location().isLocal() ? object.unpinned() : object;
      int size = (int) Math.min(Math.max(length, windowBytes), object.size() - offset);
      window = store.read(source, offset, size);
      windowStart = offset;
      windowBytes = Math.min(2 * windowBytes, WINDOW_BYTES);
    }
    return window.slice((int) (offset - windowStart), length).order(LITTLE_ENDIAN);
  }
}
