package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.BlueprintActivationCommand;
import dev.reelhouse.proto.logmsg.SetStoreInfo;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.Set;

/** Copies an RRD file without some of its recordings. The messages that stay keep their bytes. */
public final class RrdFilter {
  private static final int WINDOW_BYTES = 4 << 20;

  /** Far more than the store id with which a chunk's message starts. */
  private static final int MESSAGE_START_BYTES = 64 << 10;

  private final ObjectStore store;
  private final StoredObject object;
  private ByteBuffer window = ByteBuffer.allocate(0);
  private long windowStart;

  private RrdFilter(ObjectStore store, StoredObject object) {
    this.store = store;
    this.object = object;
  }

  /**
   * The copy has no footer, since that describes every store, and ends with the last whole message.
   *
   * @param progress runs before each message, and may throw to stop
   * @return whether any message was of one of the recordings
   */
  public static boolean copyWithout(
      ObjectStore store,
      StoredObject object,
      Set<String> recordingIds,
      OutputStream out,
      Runnable progress)
      throws IOException {
    return new RrdFilter(store, object).copy(recordingIds, out, progress);
  }

  private boolean copy(Set<String> recordingIds, OutputStream out, Runnable progress)
      throws IOException {
    boolean found = false;
    boolean ended = true;
    long at = 0;
    while (object.size() - at >= Frames.HEADER_BYTES) {
      progress.run();
      long left = object.size() - at;
      if (ended
          && left >= Frames.TRAILER_BYTES
          && Frames.isTrailer(read(at, Frames.TRAILER_BYTES), 0)) {
        at += Frames.TRAILER_BYTES;
        continue;
      }
      ByteBuffer header = read(at, Frames.HEADER_BYTES);
      if (header.getInt(0) == Frames.MAGIC) {
        endStream(ended, out);
        transfer(at, Frames.STREAM_HEADER_BYTES, out);
        at += Frames.STREAM_HEADER_BYTES;
        ended = false;
        continue;
      }
      long kind = header.getLong(0);
      long length = header.getLong(8);
      if (ended
          || kind < Frames.END
          || kind > Frames.BLUEPRINT_ACTIVATION
          || length < 0
          || length > left - Frames.HEADER_BYTES) {
        break;
      }
      if (kind == Frames.END) {
        endStream(ended, out);
        ended = true;
      } else if (recordingIds.contains(storeOf(kind, at + Frames.HEADER_BYTES, length))) {
        found = true;
      } else {
        transfer(at, Frames.HEADER_BYTES + length, out);
      }
      at += Frames.HEADER_BYTES + length;
    }
    endStream(ended, out);
    return found;
  }

  /** An end marker is a header of zeros. */
  private static void endStream(boolean hasEnded, OutputStream out) throws IOException {
    if (!hasEnded) {
      out.write(new byte[Frames.HEADER_BYTES]);
    }
  }

  private String storeOf(long kind, long at, long length) throws IOException {
    if (kind == Frames.CHUNK) {
      var in = CodedInputStream.newInstance(read(at, (int) Math.min(length, MESSAGE_START_BYTES)));
      if (WireFormat.getTagFieldNumber(in.readTag()) == ArrowMsg.STORE_ID_FIELD_NUMBER) {
        return StoreId.parseFrom(in.readBytes()).getRecordingId();
      }
    }
    ByteBuffer message = read(at, Frames.checkSize(length, "the message at byte " + at));
    StoreId id =
        kind == Frames.CHUNK
            ? Frames.parse(ArrowMsg.parser(), message).getStoreId()
            : kind == Frames.STORE_INFO
                ? Frames.parse(SetStoreInfo.parser(), message).getInfo().getStoreId()
                : Frames.parse(BlueprintActivationCommand.parser(), message).getBlueprintId();
    return id.getRecordingId();
  }

  private void transfer(long start, long length, OutputStream out) throws IOException {
    for (long at = start; at < start + length; at += WINDOW_BYTES) {
      ByteBuffer part = read(at, (int) Math.min(WINDOW_BYTES, start + length - at));
      out.write(part.array(), part.arrayOffset(), part.remaining());
    }
  }

  private ByteBuffer read(long offset, int length) {
    if (offset < windowStart || offset + length > windowStart + window.limit()) {
      int size = (int) Math.min(Math.max(length, WINDOW_BYTES), object.size() - offset);
      window = store.read(object, offset, size);
      windowStart = offset;
    }
    return window.slice((int) (offset - windowStart), length).order(LITTLE_ENDIAN);
  }
}
