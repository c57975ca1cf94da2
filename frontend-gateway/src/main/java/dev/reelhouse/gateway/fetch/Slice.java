package dev.reelhouse.gateway.fetch;

import dev.reelhouse.rrd.FrameChecksum;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import java.nio.ByteBuffer;
import java.util.List;

/**
 * One buffer of the reply stream. Stored frames are read straight into it, and each frame's header
 * is then overwritten with the protobuf bytes that make it a {@code FetchChunksResponse.chunks}.
 */
sealed interface Slice {
  /** A flag and a big-endian length, in front of each gRPC message. */
  int PREFIX_BYTES = 5;

  int bytes();

  boolean isLocal();

  /** False if the gRPC message goes on in the next slice. */
  boolean endsMessage();

  /** Fills a big-endian buffer of exactly {@link #bytes}. */
  void read(ObjectStore store, ByteBuffer target);

  /** Ascending frames of one file. */
  record Run(LayerFile file, List<ByteRange> frames) {}

  /** A message of whole chunks. */
  record Chunks(List<Run> runs, int bytes, boolean isLocal) implements Slice {
    @Override
    public boolean endsMessage() {
      return true;
    }

    @Override
    public void read(ObjectStore store, ByteBuffer target) {
      target.put((byte) 0).putInt(bytes - PREFIX_BYTES);
      for (Run run : runs) {
        int at = target.position();
        run.file().readFrames(store, run.frames(), target);
        for (ByteRange frame : run.frames()) {
          overwriteHeader(target, at, frame);
          at += frame.length();
        }
      }
    }
  }

  /** Part of a message of one chunk that is larger than a slice. */
  record Part(LayerFile file, ByteRange frame, ByteRange part, FrameChecksum checksum)
      implements Slice {
    @Override
    public int bytes() {
      return part.length() + (isFirst() ? PREFIX_BYTES : 0);
    }

    @Override
    public boolean isLocal() {
      return file.object().location().isLocal();
    }

    @Override
    public boolean endsMessage() {
      return part.end() == frame.end();
    }

    @Override
    public void read(ObjectStore store, ByteBuffer target) {
      if (isFirst()) {
        target.put((byte) 0).putInt(frame.length());
      }
      file.readPart(store, frame, part, checksum, target);
      if (isFirst()) {
        overwriteHeader(target, PREFIX_BYTES, frame);
      }
    }

    private boolean isFirst() {
      return part.offset() == frame.offset();
    }
  }

  /**
   * The 16 bytes become an unknown field of 8 bytes, which parsers skip, then the tag of field 1
   * and its length as a varint padded to 5 bytes, the longest that every parser takes.
   */
  private static void overwriteHeader(ByteBuffer target, int at, ByteRange frame) {
    target.put(at, (byte) (15 << 3 | 2)).put(at + 1, (byte) 8).putLong(at + 2, 0);
    target.put(at + 10, (byte) (1 << 3 | 2));
    int length = frame.length() - 16;
    for (int i = 0; i < 5; i++) {
      target.put(at + 11 + i, (byte) ((length >>> (7 * i) & 0x7f) | (i < 4 ? 0x80 : 0)));
    }
  }
}
