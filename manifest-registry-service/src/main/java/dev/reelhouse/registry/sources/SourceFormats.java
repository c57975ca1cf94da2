package dev.reelhouse.registry.sources;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.springframework.stereotype.Component;

/** All the formats, asked together. */
@Component
public final class SourceFormats {
  private final List<SourceFormat> formats;
  private final ObjectStore store;
  private final UploadManifests manifests;

  SourceFormats(List<SourceFormat> formats, ObjectStore store, UploadManifests manifests) {
    this.formats = formats;
    this.store = store;
    this.manifests = manifests;
  }

  /** The store through which a caller with these roots finds and reads sources. */
  public ObjectStore storeWithin(AllowedRoots allowed) {
    return new SourceStore(store, allowed, manifests);
  }

  /** Whether {@link #find} needs to see a file of a listing. */
  public boolean marks(StoredObject file) {
    String url = file.location().toString();
    // macOS leaves an attribute file with such a name beside each copy.
    return !url.startsWith("._", url.lastIndexOf('/') + 1)
        && formats.stream().anyMatch(format -> format.marks(url));
  }

  public List<FoundSource> find(ObjectStore within, List<StoredObject> marks) {
    List<FoundSource> found = new ArrayList<>();
    for (SourceFormat format : formats) {
      found.addAll(
          format.find(
              within,
              marks.stream().filter(file -> format.marks(file.location().toString())).toList()));
    }
    return found;
  }

  /** The source that is exactly this file or folder. */
  public Optional<FoundSource> findAt(ObjectStore within, Location location) {
    return orEmpty(() -> findFile(within, within.stat(location)))
        .or(() -> orEmpty(() -> findFolder(within, location)));
  }

  /** One part of a bag is a source of its own when it is named alone. */
  private Optional<FoundSource> findFile(ObjectStore within, StoredObject file) {
    return find(within, List.of(file)).stream()
        .filter(source -> source.files().equals(List.of(file)))
        .map(source -> new FoundSource(source.format(), file.location(), source.files()))
        .findFirst();
  }

  private Optional<FoundSource> findFolder(ObjectStore within, Location folder) {
    List<StoredObject> marks = new ArrayList<>();
    int depth = folder.toFolderUrl().length();
    within.list(
        folder,
        file -> {
          // No format has a mark deeper than one folder down.
          String below = file.location().toString().substring(depth);
          if (below.indexOf('/') == below.lastIndexOf('/') && marks(file)) {
            marks.add(file);
          }
        });
    return find(within, marks).stream()
        .filter(source -> source.location().toFolderUrl().equals(folder.toFolderUrl()))
        .findFirst();
  }

  private static Optional<FoundSource> orEmpty(Supplier<Optional<FoundSource>> search) {
    try {
      return search.get();
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      return Optional.empty();
    }
  }

  /** The heap for converting one segment of the format with this name. */
  public long memoryBytes(String name) {
    return formats.stream()
        .filter(format -> format.name().equals(name))
        .mapToLong(SourceFormat::memoryBytes)
        .sum();
  }
}
