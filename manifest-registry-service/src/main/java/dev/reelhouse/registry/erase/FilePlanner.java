package dev.reelhouse.registry.erase;

import com.google.common.base.Suppliers;
import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.sources.UploadManifests;
import dev.reelhouse.registry.sources.UploadedPath;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredObject;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/** Works out what becomes of the uploads and the copies of some sources. It changes nothing. */
@Component
final class FilePlanner {
  /**
   * A file of Reelhouse's own that has erased recordings among others.
   *
   * @param readers the layers that read it
   * @param copies the layers that were made from it
   */
  record Rewrite(
      Location file, Set<String> recordingIds, List<Layer> readers, List<Layer> copies) {}

  /** What is to be done. */
  static final class Plan {
    final List<Rewrite> copyRewrites = new ArrayList<>();
    final List<Rewrite> uploadRewrites = new ArrayList<>();
    final Set<Location> deletions = new LinkedHashSet<>();

    /** The layers that stay, and lose the upload that they were converted from. */
    final List<Layer> orphaned = new ArrayList<>();

    /** Uploads that another segment needs as they are. */
    final Set<Location> needed = new LinkedHashSet<>();

    final Set<String> usersFiles = new LinkedHashSet<>();
  }

  private final SourceRows rows;
  private final LayerRows layers;
  private final UploadManifests manifests;
  private final Storage storage;
  private final MemoryAccount memory;

  FilePlanner(
      SourceRows rows,
      LayerRows layers,
      UploadManifests manifests,
      Storage storage,
      MemoryBudget budget) {
    this.rows = rows;
    this.layers = layers;
    this.manifests = manifests;
    this.storage = storage;
    memory = budget.account("indexing for erasure");
  }

  /**
   * @param erasedLayerIds layers that still have their rows, and are to count as gone
   */
  Plan plan(Set<ErasedSource> sources, Set<Long> erasedLayerIds) {
    ListMultimap<String, ErasedSource> byUrl = Multimaps.index(sources, ErasedSource::url);
    Set<Long> userIds = new HashSet<>();
    Set<String> otherUploads = new HashSet<>();
    rows.forEachUse(
        null,
        use -> {
          if (erasedLayerIds.contains(use.layerId())) {
            return;
          }
          if (byUrl.containsKey(use.url())) {
            userIds.add(use.layerId());
          } else if (rows.isUpload(use.url())) {
            otherUploads.add(use.url());
          }
        });
    ListMultimap<String, Layer> users =
        Multimaps.index(layers.withIds(userIds), layer -> layer.source().url());
    Supplier<Set<Location>> neededByOthers =
        Suppliers.memoize(
            () ->
                otherUploads.stream()
                    .flatMap(url -> files(url, false).stream())
                    .collect(Collectors.toSet()));
    Plan plan = new Plan();
    for (String url : byUrl.keySet()) {
      Rpcs.checkNotCancelled();
      if (!rows.isUpload(url)) {
        plan.usersFiles.add(url);
      }
      if (byUrl.get(url).stream().noneMatch(ErasedSource::converted)) {
        Set<String> erased =
            byUrl.get(url).stream().map(ErasedSource::recordingId).collect(Collectors.toSet());
        planRecordings(url, erased, users.get(url), plan);
      } else if (rows.isUpload(url)) {
        plan.orphaned.addAll(users.get(url));
        for (Location file : files(url, true)) {
          if (!neededByOthers.get().contains(file)) {
            plan.deletions.add(file);
          } else if (!isManifest(file)) {
            plan.needed.add(file);
          }
        }
      }
    }
    return plan;
  }

  static boolean isManifest(Location file) {
    return file.toString().endsWith(".reelhouse-upload");
  }

  /** The recording ids in a file. It is empty if the file is missing or is not RRD. */
  Set<String> recordingsIn(Location file) {
    try {
      RrdFile rrd = open(file);
      return rrd.readFooter().orElseGet(() -> rrd.scan(Rpcs::checkNotCancelled)).stores().stream()
          .map(IndexedStore::id)
          .filter(id -> id.getKind() != StoreKind.STORE_KIND_BLUEPRINT)
          .map(StoreId::getRecordingId)
          .collect(Collectors.toSet());
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.NOT_FOUND || e.code() == ErrorCode.DAMAGED_DATA) {
        return Set.of();
      }
      throw e;
    }
  }

  RrdFile open(Location file) {
    return RrdFile.open(storage, file).reservingFrom(memory);
  }

  private void planRecordings(String url, Set<String> erased, List<Layer> users, Plan plan) {
    // A frozen fork copies a file whole, whichever of its recordings the fork has.
    Multimaps.index(
            users.stream()
                .filter(layer -> layer.objectId() != 0 && layer.file().isShared())
                .toList(),
            layer -> layer.file().url())
        .asMap()
        .forEach(
            (copy, readers) -> {
              Set<String> unread = unusedBy(readers, erased);
              if (!unread.isEmpty()) {
                plan.copyRewrites.add(
                    new Rewrite(Location.parse(copy), unread, List.copyOf(readers), List.of()));
              }
            });
    Location file = Location.parse(url);
    if (!rows.isUpload(url) || !exists(file)) {
      return;
    }
    Set<String> unused = unusedBy(users, erased);
    if (unused.size() < erased.size()) {
      plan.needed.add(file);
    }
    if (users.isEmpty()
        && (erased.contains(ErasedSource.ONLY_STORE) || erased.containsAll(recordingsIn(file)))) {
      plan.deletions.add(file);
    } else if (!unused.isEmpty()) {
      plan.uploadRewrites.add(
          new Rewrite(
              file,
              unused,
              users.stream().filter(layer -> layer.copyOf() == null).toList(),
              users.stream().filter(layer -> layer.copyOf() != null).toList()));
    }
  }

  /** One recording may be a layer of several segments, as a calibration is. */
  private static Set<String> unusedBy(Collection<Layer> users, Set<String> recordingIds) {
    Set<String> unused = new TreeSet<>(recordingIds);
    for (Layer user : users) {
      unused.remove(ErasedSource.ONLY_STORE);
      if (user.source().sharedAs() instanceof String id) {
        unused.remove(id);
      } else {
        unused.clear();
      }
    }
    return unused;
  }

  /**
   * The uploads that a URL stands for: those that its manifest names, or else itself.
   *
   * @param lists looks whether it is a file or a folder, and gives only files that exist
   */
  private List<Location> files(String url, boolean lists) {
    Location location = Location.parse(url);
    if (UploadedPath.of(location) instanceof UploadedPath path) {
      return exists(path.manifest()) ? manifests.uploadsBehind(path) : List.of();
    }
    if (!lists || exists(location)) {
      return List.of(location);
    }
    List<Location> below = new ArrayList<>();
    storage.listOwn(location, (file, _) -> below.add(file.location()));
    return below;
  }

  private boolean exists(Location file) {
    if (file instanceof Location.File(Path path)) {
      return Files.isRegularFile(path);
    }
    try {
      StoredObject _ = storage.stat(file);
      return true;
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.NOT_FOUND) {
        return false;
      }
      throw e;
    }
  }
}
