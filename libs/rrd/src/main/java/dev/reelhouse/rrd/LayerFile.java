package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The file that a layer was registered from. Every read of stored chunks goes through here. */
public final class LayerFile {
  private static final int FINGERPRINT_BYTES = 4096;

  /**
   * An array of 4 MiB is "humongous" to the collector, and making one can start a marking cycle.
   */
  private static final int READ_BYTES = (4 << 20) - 64;

  /** A head is read only if its chunk is this many times as large. */
  private static final int LEAST_SAVING = 4;

  private final RegisteredFile layer;
  private final StoredObject object;
  private final @Nullable ChunkChecksums checksums;

  public LayerFile(RegisteredFile layer) {
    this(layer, null);
  }

  /** With {@code checksums}, a read refuses any chunk that does not match them. */
  public LayerFile(RegisteredFile layer, @Nullable ChunkChecksums checksums) {
    this.checksums = checksums;
    this.layer = layer;
    object =
        new StoredObject(
            Location.parse(layer.url()), layer.size(), layer.etag(), layer.versionId());
  }

  /**
   * The bytes that a fingerprint is the hash of. They hold the footer's checksum, or without a
   * footer the last chunk's id.
   */
  static ByteRange fingerprintRange(long indexedBytes) {
    int length = (int) Math.min(indexedBytes, FINGERPRINT_BYTES);
    return new ByteRange(indexedBytes - length, length);
  }

  public StoredObject object() {
    return object;
  }

  /** The checksums that reads go by, unless they are in the file itself or there are none. */
  public @Nullable ChunkChecksums checksums() {
    return checksums;
  }

  /** Writes the whole file, as it was registered. */
  public void copyTo(ObjectStore store, OutputStream out, Runnable beforeRead) throws IOException {
    ByteBuffer buffer = ByteBuffer.allocate((int) Math.min(READ_BYTES, layer.size()));
    for (long at = 0; at < layer.size(); at += READ_BYTES) {
      beforeRead.run();
      int length = (int) Math.min(READ_BYTES, layer.size() - at);
      readAnywhere(store, List.of(new ByteRange(at, length)), buffer.clear());
      out.write(buffer.array(), 0, length);
    }
  }

  /** Whether {@code candidate} starts with the bytes that were registered, by their fingerprint. */
  public boolean isPrefixOf(ObjectStore store, StoredObject candidate) {
    ByteRange range = fingerprintRange(layer.indexedBytes());
    return candidate.size() >= range.end()
        && Frames.hash(store.read(candidate, range.offset(), range.length()))
            == layer.fingerprint();
  }

  /** Fails as a read of a chunk would, or if the file no longer has its fingerprint. */
  public void checkUnchanged(ObjectStore store) {
    ByteRange range = fingerprintRange(layer.indexedBytes());
    ByteBuffer bytes = ByteBuffer.allocate(range.length()).order(LITTLE_ENDIAN);
    read(store, List.of(range), bytes);
    if (Frames.hash(bytes.flip()) != layer.fingerprint()) {
      throw ReelhouseException.damaged(
          "The file's last bytes are not those that were registered: " + layer.url());
    }
  }

  /** Fails unless a chunk that was read has the id that was registered in its place. */
  public void checkChunkId(Chunk chunk, Tuid registered) {
    if (!chunk.id().equals(registered)) {
      throw new ReelhouseException(
          ErrorCode.SOURCE_CHANGED,
          "The file has been changed since it was registered: it has chunk %s in place of %s: %s"
              .formatted(chunk.id(), registered, object.location()));
    }
  }

  /** Reads the stores of the file again, as they were when the layer was registered. */
  public List<IndexedStore> indexAgain(ObjectStore store) {
    checkUnchanged(store);
    return RrdFile.indexAgain(store, object, layer).stores();
  }

  /**
   * Puts whole frames, headers included, one after another at the target's position and advances
   * it. The frames must ascend. Fails unless each is one chunk of this layer's unchanged file.
   */
  public void readFrames(ObjectStore store, List<ByteRange> frames, ByteBuffer target) {
    int at = target.position();
    read(store, frames, target);
    for (ByteRange frame : frames) {
      checkStart(frame, target.slice(at, frame.length()));
      if (isChecked()
          && FrameChecksum.crc(target.slice(at, frame.length())) != expectedCrc(frame)) {
        throw failsChecksum(frame);
      }
      at += frame.length();
    }
  }

  /**
   * Reads one part of a frame. The part that starts the frame must be long enough to hold the store
   * id. A fault may show in that part or in whichever is read last, so the frame may be used only
   * once all its parts have been read.
   *
   * @param checksum the same for all parts of the frame
   */
  public void readPart(
      ObjectStore store,
      ByteRange frame,
      ByteRange part,
      FrameChecksum checksum,
      ByteBuffer target) {
    int at = target.position();
    read(store, List.of(part), target);
    if (part.offset() == frame.offset()) {
      checkStart(frame, target.slice(at, part.length()));
    }
    if (isChecked()
        && !checksum.addPart(
            target.slice(at, part.length()), frame.end() - part.end(), expectedCrc(frame))) {
      throw failsChecksum(frame);
    }
  }

  /**
   * Reads the heads of chunks, whose numbers must ascend. It leaves out those that should be read
   * whole: a small one, one whose head is not at its start, and all that have a checksum to pass.
   */
  public Map<Integer, ChunkHead> readHeads(
      ObjectStore store, ChunkIndex index, List<Integer> chunks) {
    int timelines = index.timelines().size();
    Map<Integer, ByteRange> starts = new LinkedHashMap<>();
    for (int chunk : isChecked() ? List.<Integer>of() : chunks) {
      long length = ChunkHead.likelyBytes(index.rows(chunk), timelines, index.plainBytes(chunk));
      if (length < index.frame(chunk).length() / LEAST_SAVING) {
        starts.put(chunk, new ByteRange(index.frame(chunk).offset(), (int) length));
      }
    }
    Map<Integer, ChunkHead> heads = new HashMap<>();
    if (starts.isEmpty()) {
      return heads;
    }
    ByteBuffer bytes =
        ByteBuffer.allocate(starts.values().stream().mapToInt(ByteRange::length).sum());
    read(store, List.copyOf(starts.values()), bytes);
    int at = 0;
    for (var start : starts.entrySet()) {
      int chunk = start.getKey();
      int length = start.getValue().length();
      checkStart(index.frame(chunk), bytes.slice(at, length));
      ByteBuffer message = bytes.slice(at + Frames.HEADER_BYTES, length - Frames.HEADER_BYTES);
      ChunkHead head = ChunkHead.parse(message, index.plainBytes(chunk));
      if (head != null && head.id().equals(index.chunkId(chunk))) {
        heads.put(chunk, head);
      }
      at += length;
    }
    return heads;
  }

  private boolean isChecked() {
    return checksums != null || layer.checksummed();
  }

  private int expectedCrc(ByteRange frame) {
    return checksums == null
        ? FrameChecksum.RESIDUE
        : checksums.find(frame.offset()).orElseThrow(() -> notAChunk(frame));
  }

  private void read(ObjectStore store, List<ByteRange> ranges, ByteBuffer target) {
    if (ranges.getLast().end() > layer.indexedBytes()) {
      throw notAChunk(ranges.getLast());
    }
    readAnywhere(store, ranges, target);
  }

  private void readAnywhere(ObjectStore store, List<ByteRange> ranges, ByteBuffer target) {
    int start = target.position();
    try {
      store.read(object, ranges, target);
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.SOURCE_CHANGED || !layer.unfinished() || !hasGrown(store)) {
        throw e;
      }
      store.read(object.unpinned(), ranges, target.position(start));
      if (!hasGrown(store)) {
        throw e;
      }
    }
  }

  private void checkStart(ByteRange frame, ByteBuffer bytes) {
    if (bytes.order(LITTLE_ENDIAN).getLong(0) != Frames.CHUNK
        || bytes.getLong(8) != frame.length() - Frames.HEADER_BYTES
        || (layer.isShared() && !isOwnStore(bytes.position(Frames.HEADER_BYTES)))) {
      throw notAChunk(frame);
    }
  }

  /** Reads frames and parses their messages, which share one buffer. */
  public List<ArrowMsg> readMessages(ObjectStore store, List<ByteRange> frames) {
    long total = frames.stream().mapToLong(ByteRange::length).sum();
    ByteBuffer bytes = ByteBuffer.allocate(Math.toIntExact(total));
    readFrames(store, frames, bytes);
    List<ArrowMsg> messages = new ArrayList<>(frames.size());
    int at = 0;
    for (ByteRange frame : frames) {
      int size = frame.length() - Frames.HEADER_BYTES;
      messages.add(Frames.parse(ArrowMsg.parser(), bytes.slice(at + Frames.HEADER_BYTES, size)));
      at += frame.length();
    }
    return messages;
  }

  /** Visits the messages of any number of frames in file order, a few megabytes at a time. */
  public void forEachMessage(
      ObjectStore store, List<ByteRange> frames, Consumer<ArrowMsg> visitor) {
    List<ByteRange> sorted = new ArrayList<>(frames);
    sorted.sort(Comparator.comparingLong(ByteRange::offset));
    int from = 0;
    long bytes = 0;
    for (int to = 1; to <= sorted.size(); to++) {
      bytes += sorted.get(to - 1).length();
      if (to == sorted.size() || bytes + sorted.get(to).length() > READ_BYTES) {
        readMessages(store, sorted.subList(from, to)).forEach(visitor);
        from = to;
        bytes = 0;
      }
    }
  }

  /** A writer only appends, so the messages that were complete at registration stay readable. */
  private boolean hasGrown(ObjectStore store) {
    try {
      StoredObject now = store.stat(object.location());
      return now.size() > object.size() && isPrefixOf(store, now.unpinned());
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.NOT_FOUND) {
        return false;
      }
      throw e;
    }
  }

  /** Writers put the store id first, so the start of a message is enough. */
  private boolean isOwnStore(ByteBuffer message) {
    CodedInputStream in = CodedInputStream.newInstance(message);
    try {
      return WireFormat.getTagFieldNumber(in.readTag()) == ArrowMsg.STORE_ID_FIELD_NUMBER
          && StoreId.parseFrom(in.readBytes()).getRecordingId().equals(layer.sharedAs());
    } catch (IOException e) {
      return false;
    }
  }

  private ReelhouseException notAChunk(ByteRange frame) {
    return ReelhouseException.damaged(
        "There is no chunk of this layer at byte %d: the key is wrong, or the file is damaged: %s"
            .formatted(frame.offset(), layer.url()));
  }

  private ReelhouseException failsChecksum(ByteRange frame) {
    return ReelhouseException.damaged(
        "The file is damaged: the chunk at byte %d fails its checksum: %s"
            .formatted(frame.offset(), layer.url()));
  }
}
