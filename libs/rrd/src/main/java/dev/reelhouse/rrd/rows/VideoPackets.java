package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.video.Keyframes;
import dev.reelhouse.video.VideoCodec;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.function.BooleanSupplier;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.jspecify.annotations.Nullable;

/** The components of Rerun's {@code VideoStream}, and the rule for what is a keyframe. */
final class VideoPackets {
  static final String SAMPLE = "VideoStream:sample";
  static final String IS_KEYFRAME = "VideoStream:is_keyframe";
  static final String CODEC = "VideoStream:codec";

  private static final List<VideoCodec> NAL_CODECS = List.of(VideoCodec.H264, VideoCodec.H265);
  private static final List<VideoCodec> OTHER_CODECS =
      List.of(VideoCodec.AV1, VideoCodec.VP8, VideoCodec.VP9);

  private VideoPackets() {}

  /**
   * Whether a new decoder can start at a cell of {@link #SAMPLE}. The bitstream of H.264 and H.265
   * overrules a logged marker, as encoders also mark key pictures that lack their parameter sets.
   *
   * @param codec null if it was not logged, and then each is tried
   * @param isMarked whether {@link #IS_KEYFRAME} was logged as true for the packet
   */
  static boolean isKeyframe(
      Column samples, int row, @Nullable VideoCodec codec, BooleanSupplier isMarked) {
    ByteBuffer packet = firstPacket(samples, row);
    boolean isAnnexB = (codec == null || NAL_CODECS.contains(codec)) && hasStartCode(packet);
    for (VideoCodec candidate : isAnnexB ? NAL_CODECS : OTHER_CODECS) {
      if ((codec == null || codec == candidate) && Keyframes.isKeyframe(candidate, packet)) {
        return true;
      }
    }
    return !isAnnexB && isMarked.getAsBoolean();
  }

  private static boolean hasStartCode(ByteBuffer packet) {
    int start = packet.limit() < 4 ? -1 : packet.getInt(0);
    return start == 1 || start >>> 8 == 1;
  }

  /** Big-endian, and empty if the cell holds no blob. */
  private static ByteBuffer firstPacket(Column samples, int row) {
    if (samples.isNull(row) || samples.offset(row) == samples.offset(row + 1)) {
      return ByteBuffer.allocate(0);
    }
    Column blobs = samples.items();
    int blob = samples.offset(row);
    return switch (blobs.field().getType()) {
      case ArrowType.Binary _, ArrowType.LargeBinary _, ArrowType.BinaryView _ ->
          blobs.dictionary() == null ? blobs.getBytes(blob).slice() : ByteBuffer.allocate(0);
      case ArrowType.List _, ArrowType.LargeList _
          when blobs.items().field().getType() instanceof ArrowType.Int bytes
              && bytes.getBitWidth() == 8 ->
          blobs
              .items()
              .values()
              .slice(blobs.offset(blob), blobs.offset(blob + 1) - blobs.offset(blob));
      default -> ByteBuffer.allocate(0);
    };
  }
}
