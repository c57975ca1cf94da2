package dev.reelhouse.registry.upkeep;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.tasks.VerifySlice;
import dev.reelhouse.proto.versions.VerificationReport;
import dev.reelhouse.registry.api.FileChecks;
import dev.reelhouse.registry.checksums.ContentChecksums;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * Checks that the files which the database names are there, unchanged. It changes nothing itself,
 * but has a damaged pack rebuilt.
 */
@Component
final class StorageVerifier {
  static final int MAX_LISTED = 1000;
  private static final long SLICE_BYTES = 1 << 30;
  private static final int MAX_SLICES = 64;

  private final JdbcClient jdbc;
  private final LayerRows layers;
  private final ObjectCollector collector;
  private final ObjectStore store;
  private final ManagedObjects managedObjects;
  private final PackRepair packRepair;
  private final Location root;
  private final ContentChecksums checksums;

  StorageVerifier(
      JdbcClient jdbc,
      LayerRows layers,
      ObjectCollector collector,
      ObjectStore store,
      ManagedObjects managedObjects,
      PackRepair packRepair,
      ContentChecksums checksums,
      StorageSettings settings) {
    this.checksums = checksums;
    this.managedObjects = managedObjects;
    this.packRepair = packRepair;
    this.jdbc = jdbc;
    this.layers = layers;
    this.collector = collector;
    this.store = store;
    this.root = settings.root();
  }

  /** The slices of one dataset, or with 0 those of every dataset and of the rest of storage. */
  List<VerifySlice> slices(long storageId, boolean full) {
    List<VerifySlice> slices = new ArrayList<>();
    jdbc.sql(
            """
            SELECT d.id, (SELECT coalesce(sum(size), 0) FROM registry.objects WHERE id IN (%s))
              + (SELECT coalesce(sum(chunk_bytes), 0) FROM registry.members JOIN registry.layers l ON l.id = layer_id
                 WHERE ? AND dataset_id = d.id AND removed IS NULL) AS bytes
            FROM registry.datasets d WHERE ? IN (0, d.id) AND dropped_at IS NULL ORDER BY d.id
            """
                .formatted(objectsOf("d.id")))
        .params(full, storageId)
        .query(
            row -> {
              int count = Math.clamp(row.getLong("bytes") / SLICE_BYTES, 1, MAX_SLICES);
              var slice =
                  VerifySlice.newBuilder()
                      .setStorageId(row.getLong("id"))
                      .setSlices(count)
                      .setFull(full);
              for (int number = 0; number < count; number++) {
                slices.add(slice.setNumber(number).setCountFiles(storageId != 0).build());
              }
            });
    if (storageId == 0) {
      slices.add(VerifySlice.getDefaultInstance());
    }
    return slices;
  }

  VerificationReport verify(VerifySlice slice) {
    return slice.getStorageId() == 0 ? verifyRest() : verifyDataset(slice);
  }

  private VerificationReport verifyRest() {
    String referenced = collector.isReferenced();
    List<ManagedObject> rest =
        managed(
            """
            id IN (SELECT id FROM registry.objects o WHERE %s EXCEPT %s)
            """
                .formatted(
                    referenced,
                    objectsOf("ANY (SELECT id FROM registry.datasets WHERE dropped_at IS NULL)")));
    long all =
        jdbc.sql("SELECT count(*) FROM registry.objects o WHERE " + referenced)
            .query(Long.class)
            .single();
    return toReport(problems(rest)).setManagedFiles(all).addAllNotes(strays()).build();
  }

  private VerificationReport verifyDataset(VerifySlice slice) {
    long storageId = slice.getStorageId();
    List<ManagedObject> objects =
        managed(
            "abs(id % ?) = ? AND id IN (" + objectsOf("?") + ")",
            slice.getSlices(),
            slice.getNumber(),
            storageId);
    List<String> problems = new ArrayList<>(problems(objects));
    List<Layer> held = slice.getNumber() == 0 ? headLayers(storageId) : List.of();
    problems.addAll(
        FileChecks.failures(
            held.stream().filter(layer -> layer.objectId() == 0).toList(),
            Layer::describe,
            layer -> new LayerFile(layer.file()).checkUnchanged(store)));
    List<String> notes = slice.getFull() ? readChunks(slice, problems) : List.of();
    return toReport(problems)
        .addAllNotes(notes)
        .setDatasets(slice.getNumber() == 0 ? 1 : 0)
        .setLayers(held.size())
        .setManagedFiles(slice.getCountFiles() ? objects.size() : 0)
        .build();
  }

  /** Reads the slice's share of the layers in full. Adds to the problems, and returns notes. */
  private List<String> readChunks(VerifySlice slice, List<String> problems) {
    List<Layer> all = headLayers(slice.getStorageId());
    List<Layer> share =
        all.stream()
            .filter(layer -> Math.floorMod(layer.id(), slice.getSlices()) == slice.getNumber())
            .toList();
    Set<String> known = new HashSet<>(problems);
    FileChecks.failures(share, Layer::describe, layer -> checksums.check(layer, layer.file()))
        .stream()
        .filter(known::add)
        .forEach(problems::add);
    if (slice.getNumber() != 0) {
      return List.of();
    }
    List<Layer> foreign = all.stream().filter(layer -> !layer.file().checksummed()).toList();
    int unchecked = foreign.size() - checksums.taken(foreign).size();
    return unchecked == 0
        ? List.of()
        : List.of(
            "%d layers were read, but have no checksums to compare. A frozen fork takes them"
                .formatted(unchecked));
  }

  /** An older revision may name files that have been replaced since, so only the head's count. */
  private List<Layer> headLayers(long storageId) {
    return jdbc.sql("SELECT revision FROM registry.datasets WHERE id = ? AND dropped_at IS NULL")
        .param(storageId)
        .query(Long.class)
        .optional()
        .map(revision -> layers.added(storageId, 0, revision))
        .orElse(List.of());
  }

  /** SQL for the ids of the managed files of a dataset's kept revisions. */
  private static String objectsOf(String dataset) {
    return "SELECT unnest(ARRAY[pack_id, object_id]) FROM registry.members"
        + " JOIN registry.layers l ON l.id = layer_id WHERE dataset_id = "
        + dataset;
  }

  private List<String> problems(List<ManagedObject> objects) {
    return FileChecks.failures(objects, _ -> "Managed storage", this::check);
  }

  private void check(ManagedObject object) {
    try {
      var _ = managedObjects.verify(object);
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.DAMAGED_DATA) {
        packRepair.submit(object.id());
      }
      throw e;
    }
  }

  /** Files without a row. A row comes before its file and goes after it, so it is read second. */
  private List<String> strays() {
    Set<Location> found = new HashSet<>();
    for (String folder :
        jdbc.sql(
                "SELECT split_part(path, '/', 1) FROM registry.objects UNION VALUES ('packs'), ('recordings')")
            .query((row, _) -> row.getString(1))
            .list()) {
      try {
        store.list(root.resolve(folder), object -> found.add(object.location()));
      } catch (ReelhouseException e) {
        if (e.code() != ErrorCode.NOT_FOUND) {
          throw e;
        }
      }
    }
    jdbc.sql(
            "SELECT path FROM registry.objects UNION ALL SELECT path FROM registry.condemned_objects")
        .query((row, _) -> root.resolve(row.getString(1)))
        .list()
        .forEach(found::remove);
    return found.stream()
        .filter(location -> exists(location))
        .limit(MAX_LISTED)
        .map(location -> "The catalog does not know this file in managed storage: " + location)
        .sorted()
        .toList();
  }

  private boolean exists(Location location) {
    try {
      var _ = store.stat(location);
      return true;
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      return false;
    }
  }

  private List<ManagedObject> managed(String condition, Object... values) {
    return jdbc.sql("SELECT id, path FROM registry.objects o WHERE " + condition)
        .params(values)
        .query((row, _) -> new ManagedObject(row.getLong("id"), row.getString("path")))
        .list();
  }

  private static VerificationReport.Builder toReport(List<String> problems) {
    return VerificationReport.newBuilder()
        .setProblemCount(problems.size())
        .addAllProblems(problems.subList(0, Math.min(MAX_LISTED, problems.size())));
  }
}
