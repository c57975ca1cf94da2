package dev.reelhouse.registry.mcap;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.OpenSource;
import dev.reelhouse.registry.sources.SourceFormat;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** Finds MCAP files, and the folders in which rosbag2 keeps one recording. */
@Component
final class McapFormat implements SourceFormat {
  private static final String EXTENSION = ".mcap";

  private static final int METADATA_START_BYTES = 4096;
  private static final Pattern PART_NUMBER = Pattern.compile("_\\d+\\.mcap$");

  private final RerunProgram rerun;
  private final MemoryAccount largeMessages;

  McapFormat(RerunProgram rerun, MemoryBudget budget) {
    largeMessages = budget.account("large MCAP messages", budget.heapBytes() / 3);
    this.rerun = rerun;
  }

  static boolean isMcap(StoredObject file) {
    return nameOf(file).toLowerCase(Locale.ROOT).endsWith(EXTENSION);
  }

  @Override
  public String name() {
    return "mcap";
  }

  @Override
  public String version() {
    return rerun.version();
  }

  @Override
  public long memoryBytes() {
    return 80 << 20;
  }

  @Override
  public boolean marks(String url) {
    return url.toLowerCase(Locale.ROOT).endsWith(EXTENSION)
        || url.endsWith("/" + BagMetadata.FILE_NAME);
  }

  @Override
  public List<FoundSource> find(ObjectStore store, List<StoredObject> marks) {
    Map<String, List<StoredObject>> folders = new LinkedHashMap<>();
    for (StoredObject file : marks) {
      String url = file.location().toString();
      folders
          .computeIfAbsent(url.substring(0, url.lastIndexOf('/') + 1), _ -> new ArrayList<>())
          .add(file);
    }
    return folders.entrySet().stream()
        .flatMap(folder -> findIn(store, Location.parse(folder.getKey()), folder.getValue()))
        .toList();
  }

  private Stream<FoundSource> findIn(ObjectStore store, Location folder, List<StoredObject> files) {
    // By length first, so that part 10 follows part 9.
    files.sort(
        Comparator.comparingInt((StoredObject file) -> nameOf(file).length())
            .thenComparing(McapFormat::nameOf));
    List<StoredObject> parts = files.stream().filter(McapFormat::isMcap).toList();
    return isBag(store, folder, parts, files)
        ? Stream.of(new FoundSource(this, folder, files))
        : parts.stream().map(file -> new FoundSource(this, file.location(), List.of(file)));
  }

  /**
   * rosbag2 writes its metadata last, so a bag that is being recorded, or whose robot died, has
   * none. Its files are then known by their names: the folder's, and a number from 0.
   */
  private static boolean isBag(
      ObjectStore store, Location folder, List<StoredObject> parts, List<StoredObject> files) {
    List<String> stems =
        parts.stream()
            .map(part -> PART_NUMBER.matcher(nameOf(part)).replaceFirst(""))
            .distinct()
            .toList();
    String name = FoundSource.nameOf(folder);
    return stems.size() == 1
        && (nameOf(parts.getFirst()).equals(name + "_0" + EXTENSION)
            || files.stream()
                .anyMatch(
                    file -> !isMcap(file) && (parts.size() == 1 || mayBeRosbag2s(store, file))));
  }

  /** Another program's {@code metadata.yaml} does not make numbered episodes one recording. */
  private static boolean mayBeRosbag2s(ObjectStore store, StoredObject metadata) {
    try {
      int bytes = (int) Math.min(metadata.size(), METADATA_START_BYTES);
      String start = UTF_8.decode(store.read(metadata, 0, bytes)).toString();
      return start.isBlank() || start.contains("rosbag2_bagfile_information");
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.STORAGE_FAILURE) {
        throw e;
      }
      // The conversion reads it too, and fails for this source alone.
      return true;
    }
  }

  @Override
  public boolean isFinished(ObjectStore store, FoundSource source) {
    boolean isFolder = !source.files().getFirst().location().equals(source.location());
    return (!isFolder || !source.files().stream().allMatch(McapFormat::isMcap))
        && source.files().stream()
            .filter(McapFormat::isMcap)
            .allMatch(file -> McapScanner.hasFooter(store, file));
  }

  @Override
  public OpenSource open(ObjectStore store, FoundSource source) {
    return new McapSource(rerun, store, source, largeMessages.empty());
  }

  private static String nameOf(StoredObject file) {
    return FoundSource.nameOf(file.location());
  }
}
