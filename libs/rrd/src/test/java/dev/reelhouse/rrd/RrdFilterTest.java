package dev.reelhouse.rrd;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RrdFilterTest {
  private static final Storage STORAGE = new Storage();

  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "two_recordings.rrd",
        "concatenated.rrd",
        "with_blueprint.rrd",
        "cut_mid_message.rrd",
        "legacy_023.rrd"
      })
  void theOtherStoresKeepTheirFrames(String name) throws IOException {
    Path source = Path.of(System.getProperty("reelhouse.fixtures"), name);
    Map<String, List<ByteBuffer>> all = frames(source);

    for (String id : Sets.union(all.keySet(), Set.of("absent"))) {
      Path copy = folder.resolve("copy.rrd");
      try (OutputStream out = Files.newOutputStream(copy)) {
        StoredObject object = STORAGE.stat(new Location.File(source));
        assertThat(RrdFilter.copyWithout(STORAGE, object, Set.of(id), out, () -> {}))
            .isEqualTo(all.containsKey(id));
      }
      assertThat(frames(copy)).isEqualTo(Maps.filterKeys(all, other -> !other.equals(id)));
      assertThat(RrdFile.index(STORAGE, new Location.File(copy)).unfinished()).isFalse();
    }
  }

  private static Map<String, List<ByteBuffer>> frames(Path file) {
    IndexedFile indexed = RrdFile.index(STORAGE, new Location.File(file));
    Map<String, List<ByteBuffer>> frames = new HashMap<>();
    for (IndexedStore store : indexed.stores()) {
      frames.put(
          store.id().getRecordingId(),
          IntStream.range(0, store.index().chunkCount())
              .mapToObj(store.index()::frame)
              .sorted(Comparator.comparingLong(ByteRange::offset))
              .map(frame -> STORAGE.read(indexed.object(), frame.offset(), frame.length()))
              .toList());
    }
    return frames;
  }
}
