package dev.reelhouse.video;

import java.nio.ByteBuffer;

/**
 * Finds the pictures of an H.264 or H.265 stream that are stored after one that they are shown
 * before. Give it each sample in turn, from a keyframe on.
 */
public final class BFrames {
  private static final int H264_SLICE = 1;
  private static final int H264_B = 1;
  private static final int H265_LAST_INTER_SLICE = 9;
  private static final int H265_SPS = 33;
  private static final int H265_PPS = 34;
  private static final int H265_B = 0;

  private final VideoCodec codec;

  /** Hardware encoders of H.265 also use B slices that refer only to the past. */
  private boolean mayReorder;

  private int extraSliceBits;

  public BFrames(VideoCodec codec) {
    this.codec = codec;
  }

  /** Always false for the other codecs, whose samples are in the order in which they are shown. */
  public boolean isIn(ByteBuffer sample) {
    ByteBuffer bytes = sample.slice();
    int at = codec.hasNalUnits() ? Keyframes.nextNalUnit(bytes, 0) : -1;
    for (; at >= 0; at = Keyframes.nextNalUnit(bytes, at)) {
      Bits unit = new Bits(bytes, at);
      boolean isB = codec == VideoCodec.H264 ? readH264(unit) : readH265(unit);
      if (Keyframes.isSlice(codec, bytes.get(at))) {
        return isB;
      }
    }
    return false;
  }

  /** Section 7.3.3 of the specification. */
  private static boolean readH264(Bits unit) {
    if ((unit.read(8) & 0x1F) != H264_SLICE) {
      return false;
    }
    unit.skipNumbers(1);
    return unit.number() % 5 == H264_B;
  }

  /** Sections 7.3.2 and 7.3.6 of the specification. */
  private boolean readH265(Bits unit) {
    int type = (unit.read(16) >> 9) & 0x3F;
    if (type == H265_SPS) {
      mayReorder = reorderedPictures(unit) > 0;
    } else if (type == H265_PPS) {
      unit.skipNumbers(2);
      extraSliceBits = unit.read(5) & 0b111;
    } else if (type <= H265_LAST_INTER_SLICE && mayReorder && unit.read(1) == 1) {
      unit.skipNumbers(1);
      unit.skip(extraSliceBits);
      return unit.number() == H265_B;
    }
    return false;
  }

  /** {@code sps_max_num_reorder_pics} of the highest sub-layer. */
  private static int reorderedPictures(Bits sps) {
    int subLayers = (sps.read(8) >> 1) & 0b111;
    sps.skip(96);
    int profileBits = 0;
    for (int i = 0; i < subLayers; i++) {
      profileBits += 88 * sps.read(1) + 8 * sps.read(1);
    }
    sps.skip(subLayers == 0 ? 0 : 2 * (8 - subLayers) + profileBits);
    sps.skipNumbers(1);
    boolean hasFullChroma = sps.number() == 3;
    sps.skip(hasFullChroma ? 1 : 0);
    sps.skipNumbers(2);
    int cropEdges = 4 * sps.read(1);
    sps.skipNumbers(cropEdges + 3);
    int lowerLayers = subLayers * sps.read(1);
    sps.skipNumbers(3 * lowerLayers + 1);
    return sps.number();
  }

  /**
   * The bits of a NAL unit, without the bytes that keep start codes out. Past its end all are 1.
   */
  private static final class Bits {
    private final ByteBuffer bytes;
    private int at;
    private int used;

    Bits(ByteBuffer bytes, int start) {
      this.bytes = bytes;
      at = start;
    }

    int read(int count) {
      int value = 0;
      for (int i = 0; i < count; i++) {
        if (used == Byte.SIZE) {
          used = 0;
          at++;
          if (at < bytes.limit() && bytes.get(at) == 3 && bytes.getShort(at - 2) == 0) {
            at++;
          }
        }
        value = value << 1 | (at < bytes.limit() ? (bytes.get(at) >> (7 - used)) & 1 : 1);
        used++;
      }
      return value;
    }

    /** An Exp-Golomb code. */
    int number() {
      int zeros = 0;
      while (zeros < 30 && read(1) == 0) {
        zeros++;
      }
      return (1 << zeros) - 1 + read(zeros);
    }

    void skip(int count) {
      var _ = read(count);
    }

    void skipNumbers(int count) {
      for (int i = 0; i < count; i++) {
        var _ = number();
      }
    }
  }
}
