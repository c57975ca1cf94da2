package dev.reelhouse.registry.lerobot;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.process.Program;
import dev.reelhouse.lerobot.DatasetFiles;
import dev.reelhouse.lerobot.DatasetMetadata;
import dev.reelhouse.lerobot.Episode;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.OpenSource;
import dev.reelhouse.registry.sources.SourceFormat;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.regex.Pattern;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.stereotype.Component;

/** Finds LeRobot datasets, which are the folders that hold {@code meta/info.json}. */
@Component
@EnableConfigurationProperties(LeRobotSettings.class)
final class LeRobotFormat implements SourceFormat {
  /** Goes up when an episode would convert to other rows. */
  private static final String CONVERTER_VERSION = "1";

  /** Not what is hidden, as the files of Git are, nor the pictures that wait to be encoded. */
  private static final Pattern DATASET_FILE =
      Pattern.compile("(?!(.*/)?\\.)(meta/.*|.*\\.(parquet|mp4))");

  private final Program ffmpeg;
  private final MemoryAccount pages;

  /** By the files of {@code meta}, so that the tasks of one dataset read its tables once. */
  private final Cache<List<StoredObject>, DatasetMetadata> metadata;

  /** Episodes whose frames were found unchanged in a video file that was written again. */
  private final Cache<String, Boolean> unedited;

  LeRobotFormat(LeRobotSettings settings, MemoryBudget budget) {
    ffmpeg =
        new Program(
            "ffmpeg",
            settings.ffmpeg() == null ? null : Path.of(settings.ffmpeg()),
            "Install FFmpeg on the server, or give its path in REELHOUSE_LEROBOT_FFMPEG.");
    pages = budget.account("parquet pages", budget.heapBytes() / 4);
    metadata = budget.cache("lerobot metadata", (_, value) -> value.heapBytes());
    unedited = budget.cache("unedited episodes", (key, _) -> 100L + key.length());
  }

  @Override
  public String name() {
    return "lerobot";
  }

  @Override
  public String version() {
    return CONVERTER_VERSION;
  }

  @Override
  public long memoryBytes() {
    return 64 << 20;
  }

  @Override
  public boolean marks(String url) {
    return url.endsWith("/" + DatasetMetadata.INFO_PATH);
  }

  @Override
  public List<FoundSource> find(ObjectStore store, List<StoredObject> marks) {
    return marks.stream().map(info -> sourceOf(store, info.location().toString())).toList();
  }

  private FoundSource sourceOf(ObjectStore store, String infoUrl) {
    Location root =
        Location.parse(infoUrl.substring(0, infoUrl.length() - DatasetMetadata.INFO_PATH.length()));
    int pathStart = root.toFolderUrl().length();
    List<StoredObject> files = new ArrayList<>();
    store.list(
        root,
        file -> {
          if (DATASET_FILE.matcher(file.location().toString().substring(pathStart)).matches()) {
            files.add(file);
          }
        });
    return new FoundSource(this, root, files);
  }

  /** Whether the metadata is whole, and every file that it names is there. */
  @Override
  public boolean isFinished(ObjectStore store, FoundSource source) {
    DatasetFiles files = filesOf(store, source);
    try {
      Collection<Episode> episodes = metadataOf(files).episodes();
      return !episodes.isEmpty()
          && episodes.stream().flatMap(Episode::paths).allMatch(files.byPath()::containsKey);
    } catch (ReelhouseException _) {
      // If it stays so, registering it reports the cause.
      return false;
    }
  }

  @Override
  public OpenSource open(ObjectStore store, FoundSource source) {
    DatasetFiles files = filesOf(store, source);
    return new LeRobotSource(files, metadataOf(files), ffmpeg, unedited);
  }

  private DatasetFiles filesOf(ObjectStore store, FoundSource source) {
    return new DatasetFiles(store, source.location(), source.filesByPath(), pages);
  }

  private DatasetMetadata metadataOf(DatasetFiles files) {
    List<StoredObject> key =
        files.byPath().entrySet().stream()
            .filter(file -> file.getKey().startsWith("meta/"))
            .map(file -> file.getValue())
            .toList();
    // Not through the cache's loader, which would hold up other keys while it reads.
    DatasetMetadata read = metadata.getIfPresent(key);
    if (read == null) {
      read = new DatasetMetadata(files);
      metadata.put(key, read);
    } else {
      // Another caller may have read them. This fails if a link leaves this caller's roots.
      key.stream()
          .filter(file -> !file.isBrokenLink())
          .forEach(file -> files.store().stat(file.location()));
    }
    return read;
  }
}
