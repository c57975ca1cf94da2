package dev.reelhouse.rrd;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.index.ChunkIndex;
import java.nio.ByteBuffer;
import net.jpountz.xxhash.XXHashFactory;

/** The framing of an RRD stream: a header, then messages, then maybe a footer and its trailer. */
public final class Frames {
  /** Two little-endian words in front of each message: its kind and its length. */
  public static final int HEADER_BYTES = ChunkIndex.FRAME_HEADER_BYTES;

  /** The most that one chunk or footer may take, stored or uncompressed. */
  public static final int MAX_MESSAGE_BYTES = ChunkIndex.MAX_MESSAGE_BYTES;

  static final long END = 0;
  static final long STORE_INFO = 1;
  static final long CHUNK = 2;
  static final long BLUEPRINT_ACTIVATION = 3;

  static final int STREAM_HEADER_BYTES = 12;
  static final int TRAILER_BYTES = 32;

  /** "RRF2" and "RRF2FOOT" as little-endian words. */
  static final int MAGIC = 0x32465252;

  static final long TRAILER_MAGIC = 0x544F4F46_32465252L;

  private static final int CHECKSUM_SEED = 7850921;
  private static final XXHashFactory XXHASH = XXHashFactory.fastestInstance();

  private Frames() {}

  /** Refuses a stream header that is not one of Rerun 0.23 or later. */
  static void checkStreamHeader(ByteBuffer header) {
    int magic = header.getInt(0);
    if (magic != MAGIC && (magic & 0xFFFFFF) != (MAGIC & 0xFFFFFF)) {
      throw ReelhouseException.damaged("it is not a Rerun recording (it does not start with RRF2)");
    }
    if (magic != MAGIC || header.get(9) != 2) {
      throw ReelhouseException.damaged(
          "it was written by Rerun 0.22 or earlier; convert it with `rerun rrd migrate` of 0.23");
    }
  }

  /** Whether the 32 bytes at {@code at} are a trailer. */
  static boolean isTrailer(ByteBuffer bytes, int at) {
    return bytes.getLong(at + 20) == TRAILER_MAGIC && bytes.getInt(at + 28) == 1;
  }

  static int checksum(ByteBuffer footer) {
    return XXHASH.hash32().hash(footer, footer.position(), footer.remaining(), CHECKSUM_SEED);
  }

  static long hash(ByteBuffer bytes) {
    return XXHASH.hash64().hash(bytes, bytes.position(), bytes.remaining(), 0);
  }

  static int checkSize(long bytes, String what) {
    if (bytes > MAX_MESSAGE_BYTES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, what + " takes " + bytes + " bytes, and the limit is 512 MiB");
    }
    return (int) bytes;
  }

  /** Parses a message whose byte fields go on sharing the buffer. */
  static <T> T parse(Parser<T> parser, ByteBuffer message) {
    CodedInputStream input = UnsafeByteOperations.unsafeWrap(message).newCodedInput();
    input.enableAliasing(true);
    try {
      return parser.parseFrom(input);
    } catch (InvalidProtocolBufferException e) {
      throw ReelhouseException.damaged("a message is not valid protobuf");
    }
  }
}
