package dev.reelhouse.registry.search;

import dev.reelhouse.collections.Workspace;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.BuiltIndexPart;
import dev.reelhouse.proto.collections.IndexContents;
import dev.reelhouse.proto.collections.IndexPartTask;
import dev.reelhouse.registry.collections.CollectionVersions.Version;
import dev.reelhouse.registry.collections.IndexFiles;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.tasks.JobParts;
import dev.reelhouse.registry.upkeep.ObjectPurge;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskState;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/**
 * Has the children of a task read the layers of a new index, each into an index of its own, and
 * joins these. A part that no longer fits is left out, so the task reads those layers itself.
 */
@Component
final class IndexParts {
  static final String KIND = "index-part";

  private static final Logger LOG = LoggerFactory.getLogger(IndexParts.class);

  private final IndexBuilder builder;
  private final IndexFiles files;
  private final Snapshots snapshots;
  private final ObjectPurge purge;

  IndexParts(IndexBuilder builder, IndexFiles files, Snapshots snapshots, ObjectPurge purge) {
    this.builder = builder;
    this.files = files;
    this.snapshots = snapshots;
    this.purge = purge;
  }

  /**
   * The version from which a task builds a new index. Empty if the task has forked, and must ask
   * again when it finishes.
   */
  Optional<Version> forkOrJoin(IndexSpec spec, Snapshot dataset, long heapBytes, Lease lease) {
    List<TaskState> children = lease.children();
    if (!children.isEmpty()) {
      return Optional.of(join(spec, dataset, children, heapBytes, lease));
    }
    List<Task> parts = new ArrayList<>();
    long before = 0;
    for (List<Layer> layers : JobParts.of(spec.layersIn(dataset))) {
      IndexPartTask part =
          IndexPartTask.newBuilder()
              .setDefinition(spec.onSegments(List.of()).definition())
              .addAllLayerIds(layers.stream().map(Layer::id).toList())
              .setLayersBefore(before)
              .build();
      parts.add(Task.pending(KIND, spec.label(), part.toByteString()).weight(layers.size()));
      before += layers.size();
    }
    if (parts.isEmpty()) {
      return Optional.of(IndexBuilder.EMPTY);
    }
    lease.fork(parts);
    return Optional.empty();
  }

  /** The work of one child. */
  void build(long heapBytes, Lease lease) {
    IndexPartTask part = lease.payload(IndexPartTask.parser());
    IndexSpec spec = IndexSpec.of(part.getDefinition());
    Set<Long> ids = Set.copyOf(part.getLayerIdsList());
    List<Layer> layers =
        spec.layersIn(snapshots.current(DatasetRef.withoutEntry(lease.storageId()))).stream()
            .filter(layer -> ids.contains(layer.id()))
            .toList();
    Version built =
        builder.part(spec, layers, part.getLayersBefore(), BuildContext.of(heapBytes, lease));
    BuiltIndexPart.Builder result =
        BuiltIndexPart.newBuilder()
            .setDefinition(part.getDefinition())
            .setContents(IndexBuilder.contents(built))
            .setDimension(built.dimension());
    built
        .files()
        .forEach(
            (name, object) ->
                result
                    .addFilesBuilder()
                    .setName(name)
                    .setObjectId(object.id())
                    .setPath(object.path()));
    lease.succeed(result.build().toByteString());
  }

  private Version join(
      IndexSpec spec, Snapshot dataset, List<TaskState> children, long heapBytes, Lease lease) {
    children.forEach(TaskState::checkSucceeded);
    // An erasure may have removed a result.
    List<BuiltIndexPart> parts =
        children.stream()
            .filter(child -> child.storedResult() != null)
            .map(child -> child.result(BuiltIndexPart.parser()))
            .toList();
    Set<Long> wanted = spec.layersIn(dataset).stream().map(Layer::id).collect(Collectors.toSet());
    IndexContents.Builder contents = IndexContents.newBuilder();
    int dimension = 0;
    Version joined;
    try (Workspace whole = files.build(spec.label(), Map.of(), spec.settings(), heapBytes)) {
      for (BuiltIndexPart part : parts) {
        lease.check();
        IndexContents held = part.getContents();
        // Lucene only marks a removed row, so a layer that was erased must not get in at all.
        boolean fits =
            part.getDefinition().equals(spec.onSegments(List.of()).definition())
                && wanted.containsAll(held.getLayerIdsList())
                && (dimension == 0 || part.getDimension() == 0 || part.getDimension() == dimension);
        if (fits && copy(spec, part, whole)) {
          dimension = Math.max(dimension, part.getDimension());
          contents
              .addAllLayerIds(held.getLayerIdsList())
              .putAllProblems(held.getProblemsMap())
              .setRows(contents.getRows() + held.getRows())
              .setLayersRead(held.getLayersRead());
        }
      }
      joined =
          new Version(
              files.store(whole, Map.of()),
              dimension,
              contents.build().toByteString(),
              whole.awaitingGraph());
    }
    delete(parts);
    return joined;
  }

  /** This also deletes what others have given up, and none of it may fail the build. */
  private void delete(List<BuiltIndexPart> parts) {
    try {
      purge.delete(
          parts.stream()
              .flatMap(part -> part.getFilesList().stream())
              .map(BuiltIndexPart.File::getObjectId)
              .collect(Collectors.toSet()));
    } catch (ReelhouseException e) {
      LOG.warn("Unused files are left for upkeep to delete: {}", e.getMessage());
    }
  }

  /** False if the part's files are gone: an earlier attempt or an erasure has deleted them. */
  private boolean copy(IndexSpec spec, BuiltIndexPart part, Workspace whole) {
    Map<String, ManagedObject> stored =
        part.getFilesList().stream()
            .collect(
                Collectors.toMap(
                    BuiltIndexPart.File::getName,
                    file -> new ManagedObject(file.getObjectId(), file.getPath())));
    Workspace opened;
    try {
      opened = files.build(spec.label(), stored, spec.settings(), Workspace.MIN_HEAP_BYTES);
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.FAILED_PRECONDITION) {
        return false;
      }
      throw e;
    }
    try (opened) {
      whole.addAll(opened);
      return true;
    }
  }
}
