package dev.reelhouse.video;

import java.util.Arrays;
import java.util.Optional;

/** The codecs of Rerun's {@code VideoStream}. */
public enum VideoCodec {
  H264(0x61766331),
  H265(0x68657631),
  AV1(0x61763031),
  VP8(0x76703038),
  VP9(0x76703039);

  private final int fourcc;

  VideoCodec(int fourcc) {
    this.fourcc = fourcc;
  }

  /** The codec that a value of {@code VideoStream:codec} stands for, if it is known. */
  public static Optional<VideoCodec> ofFourcc(long fourcc) {
    return Arrays.stream(values()).filter(codec -> codec.fourcc == fourcc).findFirst();
  }

  /** The value of {@code VideoStream:codec}. */
  public int fourcc() {
    return fourcc;
  }

  /** Whether a sample is a sequence of NAL units. */
  public boolean hasNalUnits() {
    return this == H264 || this == H265;
  }
}
