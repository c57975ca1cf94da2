package dev.reelhouse.registry.registration;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.DataSourceKind;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.SourceFormats;
import dev.reelhouse.registry.sources.UnusableFiles;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.service.CallerRoots;
import dev.reelhouse.service.Scope;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.storage.StoredUrls;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Checks the sources of a request, and replaces each prefix by the sources below it. */
@Component
public final class Sources {
  private static final int MAX_FILES = 250_000;

  private final ObjectStore store;
  private final StoredUrls urls;
  private final CallerRoots callerRoots;
  private final SourceFormats formats;
  private final MemoryAccount indexing;

  Sources(
      ObjectStore store,
      StorageSettings settings,
      CallerRoots callerRoots,
      SourceFormats formats,
      MemoryBudget budget) {
    indexing = budget.account("indexing files");
    this.formats = formats;
    this.store = store;
    this.urls = new StoredUrls(settings.root());
    this.callerRoots = callerRoots;
  }

  RrdFile openRrd(Source source) {
    return RrdFile.open(store, resolve(source)).reservingFrom(indexing);
  }

  /**
   * A file whose URL is not {@code wanted} will not be read, so it may lie anywhere.
   *
   * @param notes hears of robot data that cannot be converted
   */
  List<Source> expand(
      DatasetRef dataset,
      List<DataSource> requested,
      Predicate<String> wanted,
      Consumer<String> notes) {
    if (requested.isEmpty()) {
      throw ReelhouseException.invalid("no data sources to register");
    }
    AllowedRoots mayName = callerRoots.current();
    List<Source> sources = new ArrayList<>();
    for (DataSource given : requested) {
      DataSource source = check(dataset, given);
      Location location = locate(source, mayName);
      if (source.getPrefix()) {
        sources.addAll(list(dataset, source, location, MAX_FILES - sources.size(), notes));
      } else {
        sources.add(named(dataset, source, location));
      }
    }
    if (Scope.current().isLimited()) {
      // A listing may have followed a link out of what the token may name.
      sources.stream()
          .filter(source -> wanted.test(source.url()))
          .forEach(source -> locate(source.request(), mayName));
    }
    return sources;
  }

  /** A link that leads nowhere is a missing file, which fails alone when it is read. */
  private static Location locate(DataSource source, AllowedRoots mayName) {
    Location location = Location.parse(source.getStorageUrl());
    try {
      return mayName.check(location);
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND || source.getPrefix()) {
        throw e;
      }
      return location;
    }
  }

  /** A source that the request names by itself. */
  private Source named(DatasetRef dataset, DataSource request, Location resolved) {
    if (takesConversions(dataset) && !isRrd(resolved)) {
      // A link's own name tells the format, as in a git-annex or Hugging Face folder.
      Location given = Location.parse(request.getStorageUrl());
      Location location =
          given instanceof Location.File(Path path)
                  && Files.isRegularFile(path)
                  && path.getParent() instanceof Path folder
              ? AllowedRoots.resolve(new Location.File(folder)).resolve(FoundSource.nameOf(given))
              : resolved;
      Optional<FoundSource> found =
          isRrd(given) ? Optional.empty() : formats.findAt(sourceStore(), location);
      if (found.isPresent()) {
        return convertible(request, found.get(), null);
      }
    }
    return new Source(request, resolved, null, null);
  }

  private static Source convertible(
      DataSource request, FoundSource found, @Nullable StoredObject listed) {
    DataSource alone =
        request.toBuilder().setPrefix(false).setStorageUrl(found.location().toString()).build();
    return new Source(alone, found.location(), listed, found);
  }

  /** The location by which layers know a source that is not RRD. Fails if none is there. */
  public Location locateConvertible(DatasetRef dataset, Location location) {
    DataSource request = DataSource.newBuilder().setStorageUrl(location.toString()).build();
    FoundSource found =
        named(dataset, request, locate(request, callerRoots.current())).convertible();
    if (found == null) {
      throw ReelhouseException.notFound("The source is gone: " + location);
    }
    return found.location();
  }

  /** The source that a conversion's task names, as it is now. */
  Source findConvertible(ObjectStore within, DataSource request) {
    return formats
        .findAt(within, Location.parse(request.getStorageUrl()))
        .map(found -> convertible(request, found, null))
        .orElseThrow(
            () -> ReelhouseException.notFound("The source is gone: " + request.getStorageUrl()));
  }

  /** What the current caller may read of sources that are not RRD. */
  ObjectStore sourceStore() {
    return formats.storeWithin(callerRoots.current());
  }

  /**
   * The sources below a prefix, which may be none. One that is not RRD shows as one object, whose
   * tag changes with any of its files.
   */
  public List<StoredObject> listRecordings(DatasetRef dataset, Location prefix) {
    return listSources(
            dataset, DataSource.getDefaultInstance(), prefix, MAX_FILES, new UnusableFiles())
        .stream()
        .map(source -> requireNonNull(source.listed()))
        .toList();
  }

  /** Whether the writer of a listed source has closed it. */
  public boolean isFinished(Location location, AllowedRoots allowed) {
    ObjectStore within = formats.storeWithin(allowed);
    Optional<FoundSource> found =
        isRrd(location) ? Optional.empty() : formats.findAt(within, location);
    return found.isPresent()
        ? found.get().format().isFinished(within, found.get())
        : RrdFile.open(store, allowed.check(location)).endsInTrailer();
  }

  private List<Source> listSources(
      DatasetRef dataset, DataSource request, Location prefix, int room, UnusableFiles others) {
    ObjectStore within = sourceStore();
    DataSource.Builder file = request.toBuilder().setPrefix(false);
    List<Source> found = new ArrayList<>();
    List<StoredObject> marks = new ArrayList<>();
    within.list(
        prefix,
        object -> {
          if (isRecording(dataset, object)) {
            DataSource alone = file.setStorageUrl(object.location().toString()).build();
            found.add(new Source(alone, object.location(), object, null));
          } else {
            others.add(object.location().toString());
            if (takesConversions(dataset) && formats.marks(object)) {
              marks.add(object);
            }
          }
          if (found.size() + marks.size() > room) {
            throw new ReelhouseException(
                ErrorCode.LIMIT_EXCEEDED,
                "One request registers at most %d files. Register the folders of this one by one: %s"
                    .formatted(MAX_FILES, prefix));
          }
        });
    for (FoundSource source : formats.find(within, marks)) {
      var whole = new StoredObject(source.location(), source.bytes(), source.identity(), null);
      found.add(convertible(request, source, whole));
    }
    return found;
  }

  private static boolean takesConversions(DatasetRef dataset) {
    return dataset.holds() == DatasetRef.Holds.RECORDINGS;
  }

  private static boolean isRrd(Location location) {
    String url = location.toString().toLowerCase(Locale.ROOT);
    return url.endsWith(".rrd") || url.endsWith(".rbl");
  }

  /** Where a source's bytes are, with links resolved. A listing may have followed one. */
  Location resolve(Source source) {
    return callerRoots.current().check(source.location());
  }

  /** A source as a task keeps it, so that it still holds when managed storage has moved. */
  DataSource toStored(Source source) {
    return source.request().toBuilder()
        .setStorageUrl(urls.toStored(source.location().toString()))
        .build();
  }

  DataSource fromStored(DataSource stored) {
    return stored.toBuilder().setStorageUrl(urls.toUrl(stored.getStorageUrl())).build();
  }

  private static DataSource check(DatasetRef dataset, DataSource source) {
    if (source.getStorageUrl().isEmpty()) {
      throw ReelhouseException.invalid("A data source has no storage_url");
    }
    if (source.getTyp() == DataSourceKind.UNRECOGNIZED) {
      throw ReelhouseException.invalid(
          "The kind of this data source is unknown: " + source.getStorageUrl());
    }
    if (source.getPrefix() && (source.hasStoreId() || source.hasSegmentId())) {
      throw ReelhouseException.invalid(
          "A prefix cannot have a store_id or a segment_id: " + source.getStorageUrl());
    }
    if (source.hasSegmentId()) {
      Names.check("segment id", source.getSegmentId().getId());
    }
    boolean blueprints = dataset.holdsBlueprints();
    if (source.hasStoreId() && Source.isBlueprint(source.getStoreId()) != blueprints) {
      throw ReelhouseException.invalid(
          "store_id is not of the kind that this dataset holds: " + source.getStorageUrl());
    }
    String layer = source.getLayer().isEmpty() ? Layer.BASE : source.getLayer();
    return source.toBuilder().setLayer(Names.check("layer name", layer)).build();
  }

  private List<Source> list(
      DatasetRef dataset, DataSource prefix, Location location, int room, Consumer<String> notes) {
    UnusableFiles others = new UnusableFiles();
    String url = prefix.getStorageUrl();
    List<Source> found = List.of();
    String problem;
    try {
      found = listSources(dataset, prefix, location, room, others);
      problem =
          "no rrd files found in %s and no MCAP files or LeRobot datasets. %s"
              .formatted(url, others.describe());
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      problem = "no rrd files found in a folder or bucket that does not exist: " + url;
    }
    if (found.isEmpty()) {
      throw ReelhouseException.invalid(
          isObject(location) ? "expected prefix / directory but got an object: " + url : problem);
    }
    others.advice().forEach(notes);
    return found.stream().sorted(Comparator.comparing(Source::url)).toList();
  }

  private boolean isObject(Location location) {
    try {
      store.stat(location);
      return true;
    } catch (ReelhouseException e) {
      return false;
    }
  }

  /**
   * A name that starts with "._" is the attribute file that macOS leaves beside a copy. A broken
   * link without an extension may have been a folder of recordings.
   */
  private static boolean isRecording(DatasetRef dataset, StoredObject object) {
    String url = object.location().toString();
    String name = url.substring(url.lastIndexOf('/') + 1).toLowerCase(Locale.ROOT);
    boolean blueprints = dataset.holdsBlueprints();
    return !name.startsWith("._")
        && (name.endsWith(".rrd")
            || (blueprints && name.endsWith(".rbl"))
            || (object.isBrokenLink() && !name.contains(".")));
  }
}
