package dev.reelhouse.lerobot;

import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.lerobot.parquet.ParquetColumn;
import dev.reelhouse.lerobot.parquet.ParquetFile;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;

/**
 * Turns episodes into chunks, with the names and values that the SDK's {@code LeRobotReader} gives.
 * One thread uses it at a time. Taken in order, episodes share one reading of each file.
 */
public final class EpisodeReader implements AutoCloseable {
  private static final Set<ErrorCode> FAULTS_OF_FILES =
      Set.of(
          ErrorCode.NOT_FOUND,
          ErrorCode.DAMAGED_DATA,
          ErrorCode.FAILED_PRECONDITION,
          ErrorCode.LIMIT_EXCEEDED,
          ErrorCode.UNSUPPORTED);

  private final DatasetFiles files;
  private final DatasetMetadata metadata;
  private final OpenFiles open;

  public EpisodeReader(DatasetFiles files, DatasetMetadata metadata) {
    this.files = files;
    this.metadata = metadata;
    open = new OpenFiles(files);
  }

  /**
   * A text that changes with the episode's data, but not when the dataset grows. In version 3 that
   * rewrites files that episodes share, so this reads the episode's numbers and its frames' sizes.
   */
  public String identity(Episode episode) {
    EpisodeDigest digest = new EpisodeDigest();
    digest.addText(metadata.fps + " " + metadata.robotType + " " + episode.tasks());
    addIfReadable(digest, () -> addRows(digest, episode));
    for (Feature feature : metadata.features) {
      digest.addText(feature.key() + " " + feature.dtype() + feature.names() + feature.isDepth());
      if (feature.kind() == Feature.Kind.VIDEO) {
        addIfReadable(digest, () -> addVideo(digest, episode, feature));
      }
    }
    return digest.finish();
  }

  /** A bad file is reported by the conversion, which may not want that feature at all. */
  private static void addIfReadable(EpisodeDigest digest, Runnable add) {
    try {
      add.run();
    } catch (ReelhouseException e) {
      if (!FAULTS_OF_FILES.contains(e.code())) {
        throw e;
      }
      digest.addText("unreadable");
    }
  }

  private void addRows(EpisodeDigest digest, Episode episode) {
    if (!metadata.sharesFiles) {
      digest.addFile(files.require(episode.dataPath()));
      if (!metadata.knowsTasksOf(episode)) {
        // A task was reworded in the table of tasks alone, which is the one that rows point to.
        digest.addText(Integer.toString(metadata.taskTables.hashCode()));
      }
      return;
    }
    EpisodeRows rows = rows(episode);
    digest.addTimesAndTasks(rows);
    for (Feature feature : metadata.features) {
      switch (feature.kind()) {
        case ROW_NUMBER, TASK, VIDEO, UNKNOWN -> {}
        case SCALARS, LONGS, TEXT, LANGUAGE ->
            rows.file().leavesOf(feature.key()).forEach(leaf -> digest.addValues(rows, leaf));
        case IMAGE -> {
          if (rows.valuesOf(feature) instanceof ParquetColumn column) {
            digest.addImages(rows, column.leaf());
          }
        }
      }
    }
  }

  private void addVideo(EpisodeDigest digest, Episode episode, Feature camera) {
    if (metadata.sharesFiles) {
      digest.addVideo(video(episode, camera));
    } else {
      digest.addFile(files.require(span(episode, camera).path()));
    }
  }

  /**
   * Changes whenever a video file that the episode shares with others does. It is empty if there is
   * no such file, and then the {@link #identity} covers the video.
   */
  public String sharedVideoTag(Episode episode, Predicate<String> wantsEntity) {
    List<Feature> cameras = cameras(wantsEntity);
    if (!metadata.sharesFiles || cameras.isEmpty()) {
      return "";
    }
    EpisodeDigest digest = new EpisodeDigest();
    cameras.forEach(camera -> digest.addFile(files.require(span(episode, camera).path())));
    return digest.finish();
  }

  /** Reads all of the episode's frames, to see an edit that their sizes do not show. */
  public int videoChecksum(Episode episode, Predicate<String> wantsEntity) {
    return cameras(wantsEntity).stream()
        .map(camera -> video(episode, camera).checksum())
        .toList()
        .hashCode();
  }

  private List<Feature> cameras(Predicate<String> wantsEntity) {
    return metadata.features.stream()
        .filter(
            feature ->
                feature.kind() == Feature.Kind.VIDEO && wantsEntity.test(feature.entityPath()))
        .toList();
  }

  /**
   * Writes an episode, or fails with a message that names the file at fault.
   *
   * @return its {@link #videoChecksum}
   */
  @CanIgnoreReturnValue
  public int convert(Episode episode, EpisodeOutput output) {
    List<Integer> checksums = new ArrayList<>();
    EpisodeRows rows = rows(episode);
    var description = new EpisodeDescription(metadata, files, open);
    description.writeProperties(episode, rows, output);
    for (Feature feature : metadata.features) {
      if (output.wants(feature.entityPath())) {
        convert(episode, rows, feature, output, checksums);
      }
    }
    description.writeMetadata(episode, rows, output);
    return checksums.hashCode();
  }

  private void convert(
      Episode episode,
      EpisodeRows rows,
      Feature feature,
      EpisodeOutput output,
      List<Integer> checksums) {
    switch (feature.kind()) {
      case ROW_NUMBER -> {}
      case VIDEO -> checksums.add(video(episode, feature).write(rows, output));
      case LANGUAGE -> LanguageFeatures.write(feature, rows, output);
      case UNKNOWN ->
          output.warn(
              "'%s' has the unknown dtype '%s', and was left out"
                  .formatted(feature.key(), feature.dtype()));
      default -> convertColumn(rows, feature, output);
    }
  }

  private void convertColumn(EpisodeRows rows, Feature feature, EpisodeOutput output) {
    ParquetColumn column = rows.valuesOf(feature);
    if (column == null) {
      output.warn("'%s' is not in the data file".formatted(feature.key()));
      return;
    }
    var columns = new ColumnFeatures(rows, output);
    switch (feature.kind()) {
      case TASK -> columns.writeTasks(feature);
      case LONGS -> columns.writeLongs(feature, column);
      case TEXT -> columns.writeText(feature, column);
      case IMAGE -> columns.writeImages(feature, column);
      default -> columns.writeScalars(feature, column);
    }
  }

  private EpisodeRows rows(Episode episode) {
    ParquetFile file = open.table(OpenFiles.Table.ROWS, episode.dataPath());
    return EpisodeRows.read(metadata, episode, file);
  }

  private EpisodeVideo video(Episode episode, Feature camera) {
    Episode.VideoSpan span = span(episode, camera);
    return EpisodeVideo.of(camera, open.video(camera.key(), span.path()), span, metadata.fps);
  }

  private static Episode.VideoSpan span(Episode episode, Feature camera) {
    return requireNonNull(episode.videos().get(camera.key()));
  }

  @Override
  public void close() {
    open.close();
  }
}
