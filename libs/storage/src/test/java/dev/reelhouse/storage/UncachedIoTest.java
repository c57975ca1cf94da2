package dev.reelhouse.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class UncachedIoTest {
  private final Random random = new Random(1);
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(ints = {0, 1, 1 << 20, (1 << 20) + 1, 3_456_789})
  void readsBackWhatWasWrittenAtAnyAlignment(int size) throws IOException {
    byte[] bytes = new byte[size];
    random.nextBytes(bytes);
    Path file = folder.resolve("file");
    try (OutputStream out = UncachedIo.create(file)) {
      for (int at = 0, count; at < size; at += count) {
        count = Math.min(size - at, random.nextInt(1_500_000));
        out.write(bytes, at, count);
      }
    }
    assertThat(Arrays.mismatch(Files.readAllBytes(file), bytes)).isEqualTo(-1);

    try (Storage storage = new Storage()) {
      StoredObject object = storage.stat(new Location.File(file));
      ObjectStore store = storage.forOneRead(object.location());
      for (int round = 0; round < 10; round++) {
        int from = round == 0 ? 0 : random.nextInt(size + 1);
        int to = round < 3 ? size : random.nextInt(from, size + 1);
        assertThat(
                store.read(object, from, to - from).equals(ByteBuffer.wrap(bytes, from, to - from)))
            .isTrue();
      }
    }
  }

  @Test
  void aFileThatWasCutShortOrDeletedHasChanged() throws IOException {
    Path file = Files.write(folder.resolve("file"), new byte[3 << 20]);
    try (Storage storage = new Storage()) {
      StoredObject object = storage.stat(new Location.File(file));
      ObjectStore store = storage.forOneRead(object.location());
      String changed = Failures.changed(object.location()).getMessage();
      Files.write(file, new byte[1_500_000]);
      assertThatThrownBy(() -> store.read(object, 5, 2 << 20)).hasMessage(changed);
      Files.delete(file);
      assertThatThrownBy(() -> store.read(object, 5, 2 << 20)).hasMessage(changed);
    }
  }
}
