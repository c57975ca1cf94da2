package dev.reelhouse.video;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.mp4parser.Box;
import org.mp4parser.boxes.UnknownBox;
import org.mp4parser.boxes.iso14496.part15.AvcConfigurationBox;
import org.mp4parser.boxes.iso14496.part15.HevcConfigurationBox;
import org.mp4parser.boxes.sampleentry.VisualSampleEntry;

/**
 * How an MP4 file stores samples, and what turns them into those of a {@code VideoStream}.
 *
 * @param lengthBytes the size of the length before each NAL unit
 * @param parameters what a decoder needs before its first picture, which MP4 keeps in its index
 */
record SampleFormat(VideoCodec codec, int lengthBytes, byte[] parameters) {
  private static final byte[] START_CODE = {0, 0, 0, 1};
  private static final int H265_VPS = 32;
  private static final int H265_PPS = 34;
  private static final int AV1_CONFIGURATION_HEADER_BYTES = 4;

  static @Nullable VideoCodec codecOf(String sampleEntryType) {
    return switch (sampleEntryType) {
      case "avc1", "avc3" -> VideoCodec.H264;
      case "hvc1", "hev1" -> VideoCodec.H265;
      case "av01" -> VideoCodec.AV1;
      case "vp08" -> VideoCodec.VP8;
      case "vp09" -> VideoCodec.VP9;
      default -> null;
    };
  }

  static SampleFormat of(Box sampleEntry) {
    VideoCodec codec = codecOf(sampleEntry.getType());
    if (codec == null || !(sampleEntry instanceof VisualSampleEntry entry)) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED,
          "its codec is '%s', and Rerun plays only H.264, H.265, AV1, VP8 and VP9"
              .formatted(sampleEntry.getType()));
    }
    return switch (codec) {
      case H264 -> ofH264(entry.getBoxes(AvcConfigurationBox.class).getFirst());
      case H265 -> ofH265(entry.getBoxes(HevcConfigurationBox.class).getFirst());
      case AV1 -> ofAv1(entry.getBoxes(UnknownBox.class));
      case VP8, VP9 -> new SampleFormat(codec, 0, new byte[0]);
    };
  }

  private static SampleFormat ofH264(AvcConfigurationBox box) {
    Stream<byte[]> units =
        Stream.concat(
                box.getSequenceParameterSets().stream(), box.getPictureParameterSets().stream())
            .map(ByteBuffer::array);
    return new SampleFormat(VideoCodec.H264, box.getLengthSizeMinusOne() + 1, annexB(units));
  }

  private static SampleFormat ofH265(HevcConfigurationBox box) {
    Stream<byte[]> units =
        box.getArrays().stream()
            .filter(array -> array.nal_unit_type >= H265_VPS && array.nal_unit_type <= H265_PPS)
            .flatMap(array -> array.nalUnits.stream());
    return new SampleFormat(VideoCodec.H265, box.getLengthSizeMinusOne() + 1, annexB(units));
  }

  private static SampleFormat ofAv1(List<UnknownBox> boxes) {
    ByteBuffer configuration =
        boxes.stream().filter(box -> box.getType().equals("av1C")).toList().getFirst().getData();
    int skipped = Math.min(AV1_CONFIGURATION_HEADER_BYTES, configuration.limit());
    byte[] sequenceHeader = new byte[configuration.limit() - skipped];
    configuration.get(skipped, sequenceHeader);
    return new SampleFormat(VideoCodec.AV1, 0, sequenceHeader);
  }

  private static byte[] annexB(Stream<byte[]> nalUnits) {
    var out = new ByteArrayOutputStream();
    nalUnits.forEach(
        unit -> {
          out.writeBytes(START_CODE);
          out.writeBytes(unit);
        });
    return out.toByteArray();
  }

  /**
   * Converts the sample at {@code offset}. A sync sample gets the parameters. To save a copy, this
   * overwrites the sample and the bytes before it.
   */
  ByteBuffer toStream(ByteBuffer buffer, int offset, int length, boolean isSync) {
    ByteBuffer stored = buffer.slice(offset, length);
    boolean inPlace = !codec.hasNalUnits() || lengthBytes == START_CODE.length;
    ByteBuffer sample = codec.hasNalUnits() ? withStartCodes(stored) : stored;
    if (!isSync || (!codec.hasNalUnits() && Keyframes.isKeyframe(codec, sample))) {
      return sample;
    }
    int size = parameters.length + sample.limit();
    return inPlace && offset >= parameters.length
        ? buffer.slice(offset - parameters.length, size).put(0, parameters)
        : ByteBuffer.allocate(size).put(parameters).put(sample).flip();
  }

  private ByteBuffer withStartCodes(ByteBuffer stored) {
    if (lengthBytes == START_CODE.length) {
      for (int at = 0, length; at < stored.limit(); at += lengthBytes + length) {
        length = nalLength(stored, at);
        stored.put(at, START_CODE);
      }
      return stored;
    }
    var out = new ByteArrayOutputStream();
    for (int at = 0, length; at < stored.limit(); at += lengthBytes + length) {
      length = nalLength(stored, at);
      out.writeBytes(START_CODE);
      out.write(stored.array(), stored.arrayOffset() + at + lengthBytes, length);
    }
    return ByteBuffer.wrap(out.toByteArray());
  }

  private int nalLength(ByteBuffer stored, int at) {
    int room = stored.limit() - at - lengthBytes;
    long length = 0;
    for (int i = 0; room >= 0 && i < lengthBytes; i++) {
      length = (length << 8) | Byte.toUnsignedInt(stored.get(at + i));
    }
    if (length > room) {
      throw ReelhouseException.damaged("a NAL unit runs past the end of its sample");
    }
    return (int) length;
  }
}
