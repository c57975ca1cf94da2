package dev.reelhouse.lerobot;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import dev.reelhouse.lerobot.parquet.ParquetColumn;
import dev.reelhouse.lerobot.parquet.ParquetLeaf;
import dev.reelhouse.storage.StoredObject;
import java.util.Arrays;
import java.util.OptionalLong;

/** Sums up what an episode holds, and nothing of where it lies in files that others share. */
final class EpisodeDigest {
  private final Hasher hasher = Hashing.murmur3_128().newHasher();

  void addText(String text) {
    hasher.putInt(text.length()).putString(text, UTF_8);
  }

  /** Stands for the content of a file that is one episode's alone. */
  void addFile(StoredObject file) {
    addText(file.size() + " " + file.etag());
  }

  void addTimesAndTasks(EpisodeRows rows) {
    Arrays.stream(rows.times()).forEach(hasher::putLong);
    hasher.putInt(rows.tasks().hashCode());
  }

  void addValues(EpisodeRows rows, ParquetLeaf leaf) {
    ParquetColumn column = rows.file().column(leaf);
    ParquetColumn.ValueVisitor visitor =
        isNull -> {
          if (isNull) {
            hasher.putByte((byte) 0);
            return;
          }
          switch (leaf.type()) {
            case BINARY -> hasher.putBytes(column.currentBytes());
            case INT64 -> hasher.putLong(column.currentLong());
            default -> hasher.putDouble(column.currentDouble());
          }
        };
    for (int i = 0; i < rows.length(); i++) {
      hasher.putBoolean(column.visit(rows.first() + i, visitor));
    }
  }

  /** Other pictures compress to another size, so where that is known they need not be read. */
  void addImages(EpisodeRows rows, ParquetLeaf leaf) {
    OptionalLong stored = rows.file().storedBytes(leaf, rows.first(), rows.first() + rows.length());
    if (stored.isPresent()) {
      hasher.putLong(stored.getAsLong());
    } else {
      addValues(rows, leaf);
    }
  }

  /**
   * Likewise the size of each frame stands for its bytes. Keyframes count only if there are no
   * others, because LeRobot adds parameter sets to them when it appends the next episode.
   */
  void addVideo(EpisodeVideo video) {
    boolean onlyKeyframes = Arrays.stream(video.samples()).allMatch(video.track()::isSync);
    for (int sample : video.samples()) {
      boolean counts = onlyKeyframes || !video.track().isSync(sample);
      hasher.putInt(counts ? video.track().storedBytes(sample) : 0);
    }
  }

  String finish() {
    return hasher.hash().toString();
  }
}
