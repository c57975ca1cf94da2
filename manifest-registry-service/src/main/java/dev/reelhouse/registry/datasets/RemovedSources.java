package dev.reelhouse.registry.datasets;

import dev.reelhouse.registry.sql.SqlColumns;
import dev.reelhouse.rrd.RegisteredFile;
import java.util.Collection;
import java.util.List;
import java.util.function.Predicate;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * Remembers the files whose layers were taken out of a dataset, so that a rescan leaves them out.
 */
@Component
public final class RemovedSources {
  /**
   * A layer that was unregistered, replaced or undone, and the file that it was registered from.
   */
  public record Removal(
      String segmentId, String name, long registeredAtNanos, RegisteredFile file) {
    /** False once the same file has filled the place again, in this version or in a later one. */
    public boolean isInEffect(Snapshot dataset) {
      Layer present = dataset.layer(segmentId, name);
      return present == null
          || !present.source().url().equals(file.url())
          || present.registeredAtNanos() < registeredAtNanos;
    }
  }

  private final JdbcClient jdbc;
  private final ErasedSegments erased;

  RemovedSources(JdbcClient jdbc, ErasedSegments erased) {
    this.jdbc = jdbc;
    this.erased = erased;
  }

  /** Tests for the segments that no file may bring back, whichever it is. */
  public Predicate<String> erasedFrom(long storageId) {
    return erased.of(storageId);
  }

  /** Call it in the commit that removes the layers and leaves the dataset as {@code after}. */
  void add(long storageId, Collection<Layer> removed, Snapshot after) {
    List<Removal> removals =
        removed.stream()
            // Rows that were written to the server have no file that a rescan could find.
            .filter(layer -> layer.objectId() == 0 || layer.copyOf() != null)
            .map(l -> new Removal(l.segmentId(), l.name(), l.registeredAtNanos(), l.source()))
            .filter(removal -> removal.isInEffect(after))
            .toList();
    if (removals.isEmpty()) {
      return;
    }
    var columns = new SqlColumns<>(removals);
    columns.longs("dataset_id", _ -> storageId);
    columns.texts("segment_id", Removal::segmentId);
    columns.texts("name", Removal::name);
    columns.longs("registered_at_nanos", Removal::registeredAtNanos);
    columns.texts("url", removal -> removal.file().url());
    columns.longs("size", removal -> removal.file().size());
    columns.texts("etag", removal -> removal.file().etag());
    columns.longs("indexed_bytes", removal -> removal.file().indexedBytes());
    columns.longs("fingerprint", removal -> removal.file().fingerprint());
    columns.booleans("shared", removal -> removal.file().isShared());
    columns.upsertInto(
        jdbc, "registry.removed_sources", "dataset_id, md5(segment_id), md5(name), md5(url)");
  }

  /** The removals that are in effect in the dataset's newest snapshot. */
  public List<Removal> list(long storageId, Snapshot dataset) {
    return jdbc
        .sql(
            """
            SELECT segment_id, name, registered_at_nanos, url, size, etag, indexed_bytes,
              fingerprint, shared
            FROM registry.removed_sources WHERE dataset_id = ?
            """)
        .param(storageId)
        .query(
            (row, _) -> {
              RegisteredFile file =
                  new RegisteredFile(
                      0,
                      row.getString("url"),
                      row.getLong("size"),
                      row.getString("etag"),
                      null,
                      row.getLong("indexed_bytes"),
                      row.getLong("fingerprint"),
                      false,
                      row.getBoolean("shared") ? row.getString("segment_id") : null,
                      false,
                      null);
              return new Removal(
                  row.getString("segment_id"),
                  row.getString("name"),
                  row.getLong("registered_at_nanos"),
                  file);
            })
        .list()
        .stream()
        .filter(removal -> removal.isInEffect(dataset))
        .toList();
  }
}
