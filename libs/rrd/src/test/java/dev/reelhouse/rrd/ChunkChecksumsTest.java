package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.hash.Hashing;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ChunkChecksumsTest {
  private final Random random = new Random(15);
  private final Storage storage = new Storage();

  @TempDir Path folder;

  @Test
  void anyBufferGivesTheSameDigestAndOnlyAChangedChunkIsRefused() throws IOException {
    for (int round = 0; round < 100; round++) {
      List<ByteRange> frames = new ArrayList<>();
      byte[] content = randomFrames(frames);
      Path path = Files.write(folder.resolve(round + ".rrd"), content);
      String url = new Location.File(path).toString();
      var file =
          new RegisteredFile(
              1, url, content.length, "", null, content.length, 0, false, null, false, null);
      ChunkChecksums.Taken taken =
          ChunkChecksums.take(
              storage, new LayerFile(file), frames, random.nextInt(16, 3000), () -> {});
      assertThat(taken.digest()).isEqualTo(Hashing.sha256().hashBytes(content));

      ByteRange changed = frames.get(random.nextInt(frames.size()));
      content[(int) changed.offset() + random.nextInt(changed.length())] ^=
          (byte) (1 << random.nextInt(8));
      Files.write(path, content);
      LayerFile checked = new LayerFile(file, taken.checksums());
      for (ByteRange frame : frames) {
        Runnable read =
            () -> checked.readFrames(storage, List.of(frame), ByteBuffer.allocate(frame.length()));
        if (frame.equals(changed)) {
          assertThatThrownBy(read::run).hasMessageContaining(url);
        } else {
          read.run();
        }
      }
    }
  }

  private byte[] randomFrames(List<ByteRange> frames) {
    int size = 0;
    for (int count = random.nextInt(1, 20); count > 0; count--) {
      frames.add(
          new ByteRange(size, Frames.HEADER_BYTES + random.nextInt(1 << random.nextInt(1, 12))));
      size += frames.getLast().length();
    }
    byte[] content = new byte[size];
    random.nextBytes(content);
    for (ByteRange frame : frames) {
      ByteBuffer.wrap(content)
          .order(LITTLE_ENDIAN)
          .position((int) frame.offset())
          .putLong(Frames.CHUNK)
          .putLong(frame.length() - Frames.HEADER_BYTES);
    }
    return content;
  }
}
