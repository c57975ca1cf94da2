package dev.reelhouse.registry.collections;

import com.google.protobuf.ByteString;
import dev.reelhouse.collections.IndexSnapshot;
import dev.reelhouse.collections.Projection;
import dev.reelhouse.collections.Row;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.registry.collections.CollectionVersions.Version;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.Lease;
import java.util.Iterator;
import java.util.Map;
import java.util.UUID;
import org.springframework.stereotype.Component;

/**
 * Builds a collection's graphs, or all of its index anew. That can take minutes, so it works on a
 * copy of one version while reads, writes and compactions go on, and then replays what was written
 * since.
 */
@Component
final class CollectionRewriter {
  private final CollectionStore collections;
  private final CollectionVersions versions;
  private final VersionWriters writers;
  private final IndexFiles files;
  private final WriteLog log;

  CollectionRewriter(
      CollectionStore collections,
      CollectionVersions versions,
      VersionWriters writers,
      IndexFiles files,
      WriteLog log) {
    this.collections = collections;
    this.versions = versions;
    this.writers = writers;
    this.files = files;
    this.log = log;
  }

  void buildGraphs(StoredCollection base, long heapBytes, Lease lease) {
    Map<String, ManagedObject> stored = versions.current(base).files();
    try (Workspace workspace = files.build(base.label(), stored, base.settings(), heapBytes)) {
      if (workspace.awaitingGraph() == 0) {
        versions.clearAwaitingGraph(base);
        return;
      }
      workspace.buildGraphs(lease::check);
      new Copy(workspace, stored, base.logPosition()).replaceNewest(base.id(), lease);
    }
  }

  /** Indexes every record anew. */
  void rebuild(StoredCollection base, long heapBytes, Lease lease) {
    Map<String, ManagedObject> stored = versions.current(base).files();
    try (Workspace old = files.serve(base.label(), stored, base.settings());
        IndexSnapshot records = old.snapshot();
        Workspace fresh = files.build(base.label(), Map.of(), base.settings(), heapBytes)) {
      long total = records.count(Filter.all());
      long done = 0;
      for (Iterator<Row> rows =
              records.scan(Filter.all(), 0, Long.MAX_VALUE, Projection.ALL).iterator();
          rows.hasNext(); ) {
        fresh.add(rows.next());
        lease.progress(++done, total);
      }
      fresh.commit();
      Copy copy = new Copy(fresh, Map.of(), base.logPosition());
      copy.replayTo(base);
      fresh.optimize(lease::check);
      copy.replaceNewest(base.id(), lease);
    }
  }

  /** A private copy of the collection, which holds its log up to a position. */
  private final class Copy {
    private final Workspace workspace;
    private Map<String, ManagedObject> stored;
    private long position;

    Copy(Workspace workspace, Map<String, ManagedObject> stored, long position) {
      this.workspace = workspace;
      this.stored = stored;
      this.position = position;
    }

    void replayTo(StoredCollection row) {
      while (position < row.details().getLogEnd()) {
        Rpcs.checkNotCancelled();
        position = log.replay(row, position, WriteLog.READ_WEIGHT, workspace);
      }
    }

    /** Most of the catching up and the upload come before the lock. */
    void replaceNewest(UUID id, Lease lease) {
      replayTo(collections.get(id));
      stored = files.store(workspace, stored);
      writers.update(
          id,
          newest -> {
            if (position < newest.logPosition()) {
              replayTo(newest);
              stored = files.store(workspace, stored);
            }
            Version next =
                new Version(
                    stored,
                    newest.details().getDimension(),
                    ByteString.EMPTY,
                    workspace.awaitingGraph());
            return versions.replace(id, position, next, lease);
          });
    }
  }
}
