package dev.reelhouse.registry.history;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.LayerLocation;
import dev.reelhouse.proto.registry.RefreshCall;
import dev.reelhouse.proto.tasks.RefreshFindings;
import dev.reelhouse.proto.versions.RefreshDatasetRequest;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.registry.api.FileChecks;
import dev.reelhouse.registry.checksums.ContentChecksums;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.rrd.RegisteredFileProtos;
import dev.reelhouse.service.CallerRoots;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.tasks.Lease;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.stereotype.Component;

/**
 * Points layers at files that were touched, copied or moved. Each gets a new row, since gateways
 * remember for good where a layer is.
 */
@Component
final class Refresher {
  static final int MAX_PROBLEMS = 1000;

  /** Folders as URLs that end in a slash. Both are empty if nothing moved. */
  record Move(String from, String to) {
    static Move of(RefreshDatasetRequest request) {
      if (request.getFromPrefix().isEmpty() != request.getToPrefix().isEmpty()) {
        throw ReelhouseException.invalid("Give both the old and the new prefix, or neither");
      }
      return new Move(folder(request.getFromPrefix()), folder(request.getToPrefix()));
    }

    private static String folder(String prefix) {
      return prefix.isEmpty() ? "" : Location.parse(prefix).toFolderUrl();
    }

    /** The URL may be that of the folder itself, which is then one source. */
    Location apply(String url) {
      return Location.parse(to + url.substring(Math.min(from.length(), url.length())));
    }
  }

  private final Snapshots snapshots;
  private final Commits commits;
  private final ObjectStore store;
  private final CallerRoots roots;
  private final ContentChecksums checksums;

  Refresher(
      Snapshots snapshots,
      Commits commits,
      ObjectStore store,
      CallerRoots roots,
      ContentChecksums checksums) {
    this.checksums = checksums;
    this.snapshots = snapshots;
    this.commits = commits;
    this.store = store;
    this.roots = roots;
  }

  /** The layers whose files a call is about. */
  List<Layer> layers(DatasetRef dataset, RefreshCall call) {
    String from = Move.of(call.getRequest()).from();
    Snapshot snapshot = snapshots.current(dataset);
    // Files in managed storage have no tag. They never change, and move only with its root.
    List<Layer> layers =
        Snapshot.layersOf(snapshot.segments().values()).stream()
            .filter(
                layer ->
                    layer.objectId() == 0
                        && !layer.file().etag().isEmpty()
                        && layer.file().url().startsWith(from))
            .toList();
    if (layers.isEmpty()
        && !from.isEmpty()
        && !call.getMayMatchNothing()
        && ConversionRefresher.layersBelow(snapshot, from).isEmpty()) {
      throw ReelhouseException.invalid("The dataset has no file below " + from);
    }
    return layers;
  }

  /** Looks at the files, and changes nothing. */
  RefreshFindings check(List<Layer> layers, Move move, Lease lease) {
    Set<Long> checksummed = checksums.taken(layers);
    AllowedRoots allowed = roots.current();
    Map<Long, LayerLocation> found = new ConcurrentHashMap<>();
    AtomicLong checked = new AtomicLong();
    List<String> problems =
        FileChecks.failures(
            layers,
            Layer::describe,
            layer -> {
              lease.progress(checked.getAndIncrement(), layers.size());
              find(layer.file(), allowed.check(move.apply(layer.file().url())))
                  .ifPresent(
                      file -> {
                        if (checksummed.contains(layer.id())) {
                          checksums.check(layer, file);
                        }
                        found.put(layer.id(), RegisteredFileProtos.encode(file));
                      });
            });
    return RefreshFindings.newBuilder()
        .putAllFiles(found)
        .setChecked(layers.size())
        .setRefused(problems.size())
        .addAllProblems(problems.stream().limit(MAX_PROBLEMS).toList())
        .build();
  }

  /** Makes one revision of all the findings, and ends the task with a {@link RefreshReport}. */
  void commit(DatasetRef dataset, List<RefreshFindings> parts, Lease lease) {
    Map<Long, LayerLocation> found = new HashMap<>();
    parts.forEach(part -> found.putAll(part.getFilesMap()));
    int checked = parts.stream().mapToInt(RefreshFindings::getChecked).sum();
    RefreshReport.Builder report =
        RefreshReport.newBuilder()
            .setRefused(parts.stream().mapToInt(RefreshFindings::getRefused).sum())
            .addAllProblems(
                parts.stream()
                    .flatMap(part -> part.getProblemsList().stream())
                    .sorted()
                    .limit(MAX_PROBLEMS)
                    .toList());
    commits.commitEvenIfFrozen(
        dataset,
        "refresh",
        draft -> {
          long id = RandomIds.next();
          // A layer that was replaced meanwhile is left alone.
          for (Layer layer : Snapshot.layersOf(draft.snapshot().segments().values())) {
            if (found.get(layer.id()) instanceof LayerLocation file) {
              draft.relocate(layer, RegisteredFileProtos.decode(file).withLayerId(++id));
            }
          }
          report
              .setRevision(draft.changes().revision())
              .setRefreshed(draft.changes().layersAdded());
          report.setUnchanged(checked - report.getRefreshed() - report.getRefused());
          lease.succeed(report.build().toByteString());
        });
  }

  /** Where a layer's bytes are now, or empty if it reads them as it is. */
  private Optional<RegisteredFile> find(RegisteredFile registered, Location location) {
    LayerFile file = new LayerFile(registered);
    StoredObject now = store.stat(location);
    if (now.equals(file.object())) {
      return Optional.empty();
    }
    boolean grown = registered.unfinished() && now.size() > registered.size();
    if ((now.size() != registered.size() && !grown) || !file.isPrefixOf(store, now)) {
      throw new ReelhouseException(
          ErrorCode.SOURCE_CHANGED,
          "The file's content is not what was registered. Register it again to take it: "
              + location);
    }
    return Optional.of(registered.foundIn(now));
  }
}
