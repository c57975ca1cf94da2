package dev.reelhouse.video;

import java.nio.ByteBuffer;

/** Tells keyframes from other samples by their headers. */
public final class Keyframes {
  private static final int H264_IDR = 5;
  private static final int H264_SPS = 7;
  private static final int H265_FIRST_RANDOM_ACCESS = 16;
  private static final int H265_LAST_RANDOM_ACCESS = 23;
  private static final int H265_LAST_SLICE = 31;
  private static final int H265_SPS = 33;
  private static final int AV1_SEQUENCE_HEADER = 1;
  private static final int AV1_FRAME_HEADER = 3;
  private static final int AV1_FRAME = 6;
  private static final int VP8_START_CODE = 0x9D012A;
  private static final int VP9_SYNC_CODE = 0x498342;

  private Keyframes() {}

  /**
   * Whether a new decoder can start at a sample. As in Rerun, that takes both a key picture and the
   * parameters of its sequence. A damaged sample is not a keyframe.
   *
   * @param sample from its position to its limit, which do not move; Annex B for H.264 and H.265
   */
  public static boolean isKeyframe(VideoCodec codec, ByteBuffer sample) {
    ByteBuffer bytes = sample.slice();
    return switch (codec) {
      case H264 -> isH264Keyframe(bytes);
      case H265 -> isH265Keyframe(bytes);
      case AV1 -> isAv1Keyframe(bytes);
      case VP8 -> isVp8Keyframe(bytes);
      case VP9 -> isVp9Keyframe(bytes);
    };
  }

  /** A sample without the parameter sets before its first slice, which a remux may add or drop. */
  public static ByteBuffer picture(VideoCodec codec, ByteBuffer sample) {
    ByteBuffer bytes = sample.slice();
    int at = codec.hasNalUnits() ? nextNalUnit(bytes, 0) : -1;
    while (at >= 0 && !isSlice(codec, bytes.get(at))) {
      at = nextNalUnit(bytes, at);
    }
    return bytes.position(Math.max(at, 0));
  }

  /** How many pictures, or fields of pictures, start in a sample of H.264 or H.265. */
  public static int countPictures(VideoCodec codec, ByteBuffer sample) {
    ByteBuffer bytes = sample.slice();
    int headerBytes = codec == VideoCodec.H264 ? 1 : 2;
    int pictures = 0;
    for (int at = nextNalUnit(bytes, 0); at >= 0; at = nextNalUnit(bytes, at)) {
      // A slice's first bit is set if it is the first of its picture.
      if (isSlice(codec, bytes.get(at))
          && at + headerBytes < bytes.limit()
          && bytes.get(at + headerBytes) < 0) {
        pictures++;
      }
    }
    return pictures;
  }

  static boolean isSlice(VideoCodec codec, int nalHeader) {
    return codec == VideoCodec.H264
        ? (nalHeader & 0x1F) <= H264_IDR
        : ((nalHeader >> 1) & 0x3F) <= H265_LAST_SLICE;
  }

  private static boolean isH264Keyframe(ByteBuffer sample) {
    boolean hasParameters = false;
    for (int at = nextNalUnit(sample, 0); at >= 0; at = nextNalUnit(sample, at)) {
      int type = sample.get(at) & 0x1F;
      if (type >= 1 && type <= H264_IDR) {
        return type == H264_IDR && hasParameters;
      }
      hasParameters |= type == H264_SPS;
    }
    return false;
  }

  private static boolean isH265Keyframe(ByteBuffer sample) {
    boolean hasParameters = false;
    for (int at = nextNalUnit(sample, 0); at >= 0; at = nextNalUnit(sample, at)) {
      int type = (sample.get(at) >> 1) & 0x3F;
      if (type <= H265_LAST_SLICE) {
        return type >= H265_FIRST_RANDOM_ACCESS && type <= H265_LAST_RANDOM_ACCESS && hasParameters;
      }
      hasParameters |= type == H265_SPS;
    }
    return false;
  }

  /** The offset of the byte after the next start code, or -1. */
  static int nextNalUnit(ByteBuffer sample, int from) {
    for (int at = from + 3; at < sample.limit(); at++) {
      if (sample.get(at - 1) == 1 && sample.get(at - 2) == 0 && sample.get(at - 3) == 0) {
        return at;
      }
    }
    return -1;
  }

  /** Walks the OBUs up to the first frame: sections 5.3, 5.5 and 5.9 of the AV1 specification. */
  private static boolean isAv1Keyframe(ByteBuffer sample) {
    boolean hasSequenceHeader = false;
    boolean onlyStillPictures = false;
    while (sample.hasRemaining()) {
      int header = sample.get();
      boolean hasExtension = (header & 0x04) != 0;
      if (hasExtension && sample.hasRemaining()) {
        sample.get();
      }
      long size = (header & 0x02) != 0 ? readLeb128(sample) : sample.remaining();
      if (size < 0 || size > sample.remaining()) {
        return false;
      }
      int type = (header >> 3) & 0x0F;
      if (size > 0 && type == AV1_SEQUENCE_HEADER) {
        hasSequenceHeader = true;
        onlyStillPictures = (sample.get(sample.position()) & 0x08) != 0;
      } else if (size > 0 && (type == AV1_FRAME || type == AV1_FRAME_HEADER)) {
        // show_existing_frame = 0, frame_type = KEY_FRAME (00), show_frame = 1.
        boolean isShownKey = (sample.get(sample.position()) & 0xF0) == 0x10;
        return hasSequenceHeader && (onlyStillPictures || isShownKey);
      }
      sample.position(sample.position() + (int) size);
    }
    return false;
  }

  /** Gives -1 for a number that does not end. */
  private static long readLeb128(ByteBuffer bytes) {
    long value = 0;
    for (int shift = 0; shift < 56 && bytes.hasRemaining(); shift += 7) {
      int part = bytes.get();
      value |= (long) (part & 0x7F) << shift;
      if ((part & 0x80) == 0) {
        return value;
      }
    }
    return -1;
  }

  private static boolean isVp8Keyframe(ByteBuffer sample) {
    return sample.limit() >= 10
        && (sample.get(0) & 1) == 0
        && (sample.getInt(2) & 0xFFFFFF) == VP8_START_CODE;
  }

  /** Reads the start of the uncompressed header: section 6.2 of the VP9 specification. */
  private static boolean isVp9Keyframe(ByteBuffer sample) {
    if (sample.limit() < 8) {
      return false;
    }
    long bits = sample.getLong(0);
    boolean hasFrameMarker = bits >>> 62 == 0b10;
    // Profile 3 is followed by a reserved bit.
    bits <<= ((bits >>> 60) & 0b11) == 0b11 ? 5 : 4;
    // show_existing_frame = 0, frame_type = KEY_FRAME (0), two other flags, and the sync code.
    return hasFrameMarker && bits >>> 62 == 0 && ((bits >>> 36) & 0xFFFFFF) == VP9_SYNC_CODE;
  }
}
