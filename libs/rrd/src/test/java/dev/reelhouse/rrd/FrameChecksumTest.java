package dev.reelhouse.rrd;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.primitives.Bytes;
import com.google.protobuf.UnknownFieldSet;
import dev.reelhouse.storage.ByteRange;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.Test;

class FrameChecksumTest {
  private final Random random = new Random(3);

  @Test
  void isAProtobufFieldThatOtherReadersSkip() throws IOException {
    var fields = UnknownFieldSet.parseFrom(FrameChecksum.field(new CRC32C()));
    assertThat(fields.getField(1000).getFixed32List()).hasSize(1);
  }

  @Test
  void anyFlippedBitShowsInTheWholeFrameAndInPartsOfAnyOrder() {
    for (int round = 0; round < 300; round++) {
      byte[] header = new byte[Frames.HEADER_BYTES];
      byte[] message = new byte[random.nextInt(1 << random.nextInt(1, 18))];
      random.nextBytes(message);
      CRC32C crc = new CRC32C();
      crc.update(Bytes.concat(header, message));
      byte[] frame = Bytes.concat(header, message, FrameChecksum.field(crc));
      assertThat(FrameChecksum.crc(ByteBuffer.wrap(frame))).isEqualTo(FrameChecksum.RESIDUE);
      assertThat(isIntactInParts(frame)).isTrue();

      frame[random.nextInt(frame.length)] ^= (byte) (1 << random.nextInt(8));
      assertThat(FrameChecksum.crc(ByteBuffer.wrap(frame))).isNotEqualTo(FrameChecksum.RESIDUE);
      assertThat(isIntactInParts(frame)).isFalse();
    }
  }

  private boolean isIntactInParts(byte[] frame) {
    List<ByteRange> parts = new ArrayList<>();
    for (int at = 0; at < frame.length; at += parts.getLast().length()) {
      parts.add(new ByteRange(at, 1 + random.nextInt(frame.length - at)));
    }
    Collections.shuffle(parts, random);
    FrameChecksum checksum = new FrameChecksum(frame.length);
    return parts.stream()
        .allMatch(
            part ->
                checksum.addPart(
                    ByteBuffer.wrap(frame, (int) part.offset(), part.length()),
                    frame.length - part.end(),
                    FrameChecksum.RESIDUE));
  }
}
