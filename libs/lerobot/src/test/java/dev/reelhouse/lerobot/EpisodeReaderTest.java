package dev.reelhouse.lerobot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.video.Clip;
import dev.reelhouse.video.FfmpegEncoder;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Reads the example dataset, which LeRobot wrote. tests/test_lerobot.py checks the values. */
class EpisodeReaderTest {
  private static final Path EXAMPLE =
      Path.of(System.getProperty("reelhouse.fixtures"), "../../examples/lerobot_arm").normalize();

  private final Storage store = new Storage();
  private final MemoryAccount memory = MemoryBudget.of(1 << 30).account("pages");

  @Test
  void eachEntityIsOneChunkAndNoFrameIsEncodedAgain() {
    List<Chunk> chunks = convertAll(files(Map.of()));

    assertThat(chunks)
        .filteredOn(chunk -> chunk.entityPath().equals("/observation.images.top"))
        .extracting(Chunk::rows)
        .containsExactly(1, 120, 60, 1, 120, 60, 1, 120, 60);
    assertThat(chunks).hasSize(3 * 10);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "data/chunk-000/file-000.parquet",
        "meta/episodes/chunk-000/file-000.parquet",
        "meta/tasks.parquet",
        "meta/info.json"
      })
  void aDamagedFileIsReadOrRefusedByName(String path, @TempDir Path folder) throws IOException {
    byte[] whole = Files.readAllBytes(EXAMPLE.resolve(path));
    Random random = new Random(1);
    int refused = 0;
    for (int round = 0; round < 100; round++) {
      byte[] bytes = whole.clone();
      bytes[random.nextInt(bytes.length)] = (byte) random.nextInt();
      Path damaged = Files.write(folder.resolve("lerobot_arm"), bytes);
      try {
        convertAll(files(Map.of(path, store.stat(new Location.File(damaged)))));
      } catch (ReelhouseException e) {
        assertThat(e).hasMessageContaining("lerobot_arm");
        refused++;
      }
      assertThat(memory.reservedBytes()).isZero();
    }
    assertThat(refused).isPositive();
  }

  private DatasetFiles files(Map<String, StoredObject> replaced) {
    Location root = new Location.File(EXAMPLE);
    Map<String, StoredObject> byPath = new TreeMap<>();
    store.list(
        root,
        file ->
            byPath.put(file.location().toString().substring(root.toFolderUrl().length()), file));
    byPath.putAll(replaced);
    return new DatasetFiles(store, root, byPath, memory);
  }

  private static List<Chunk> convertAll(DatasetFiles files) {
    var output = new Chunks(new ArrayList<>());
    var metadata = new DatasetMetadata(files);
    try (var reader = new EpisodeReader(files, metadata)) {
      metadata.episodes().forEach(reader::identity);
      metadata.episodes().forEach(episode -> reader.convert(episode, output));
    }
    return output.chunks();
  }

  private record Chunks(List<Chunk> chunks) implements EpisodeOutput {
    @Override
    public void write(byte[] chunk) {
      chunks.add(Chunk.of(Ipc.read(ByteBuffer.wrap(chunk))));
    }

    @Override
    public boolean wants(String entityPath) {
      return true;
    }

    @Override
    public void warn(String sentence) {}

    @Override
    public Clip.Encoder encoder(FfmpegEncoder.Quality quality) {
      return (track, _, _) -> {
        throw ReelhouseException.invalid("Would encode " + track.file().location());
      };
    }
  }
}
