package dev.reelhouse.registry.search;

import com.google.protobuf.ByteString;
import dev.reelhouse.collections.Row;
import dev.reelhouse.collections.Workspace;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.collections.IndexContents;
import dev.reelhouse.registry.collections.CollectionVersions.Version;
import dev.reelhouse.registry.collections.IndexFiles;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.derived.LayerOpener;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.service.Protos;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/** Makes the files of an index hold exactly the layers of a revision. */
@Component
final class IndexBuilder {
  static final Version EMPTY = new Version(Map.of(), 0, ByteString.EMPTY, 0);

  private static final Logger LOG = LoggerFactory.getLogger(IndexBuilder.class);

  private final IndexFiles files;
  private final LayerOpener opener;

  IndexBuilder(IndexFiles files, LayerOpener opener) {
    this.files = files;
    this.opener = opener;
  }

  static IndexContents contents(Version version) {
    return Protos.parseStored(IndexContents.parser(), version.contents().toByteArray());
  }

  /** Whether a version holds exactly the layers of this revision. */
  static boolean holds(IndexSpec spec, Version version, Snapshot dataset) {
    List<Layer> layers = spec.layersIn(dataset);
    Set<Long> read = Set.copyOf(contents(version).getLayerIdsList());
    return layers.size() == read.size() && layers.stream().map(Layer::id).allMatch(read::contains);
  }

  /** Adds the new layers and removes those that are gone. It builds no graph. */
  Version follow(IndexSpec spec, Version base, Snapshot dataset, BuildContext context) {
    return holds(spec, base, dataset)
        ? base
        : build(spec, base, spec.layersIn(dataset), Set.of(), context, _ -> {});
  }

  /** An index of these layers alone, whose rows sort after those of {@code layersBefore} others. */
  Version part(IndexSpec spec, List<Layer> layers, long layersBefore, BuildContext context) {
    var before = IndexContents.newBuilder().setLayersRead(layersBefore).build().toByteString();
    return build(spec, new Version(Map.of(), 0, before, 0), layers, Set.of(), context, _ -> {});
  }

  /** Follows, tries the layers that had a problem again, and merges everything. */
  Version optimize(IndexSpec spec, Version base, Snapshot dataset, BuildContext context) {
    Set<Long> again = contents(base).getProblemsMap().keySet();
    return build(
        spec,
        base,
        spec.layersIn(dataset),
        again,
        context,
        workspace -> workspace.optimize(context.checkCancelled()));
  }

  /** The same rows, with a graph for the vectors that awaited one. Empty if none did. */
  Optional<Version> withGraphs(IndexSpec spec, Version base, BuildContext context) {
    try (Workspace workspace =
        files.build(spec.label(), base.files(), spec.settings(), context.heapBytes())) {
      if (workspace.awaitingGraph() == 0) {
        return Optional.empty();
      }
      workspace.buildGraphs(context.checkCancelled());
      return Optional.of(
          new Version(
              files.store(workspace, base.files()),
              base.dimension(),
              base.contents(),
              workspace.awaitingGraph()));
    }
  }

  private Version build(
      IndexSpec spec,
      Version base,
      List<Layer> layers,
      Set<Long> again,
      BuildContext context,
      Consumer<Workspace> finish) {
    IndexContents before = contents(base);
    List<Long> ids = layers.stream().map(Layer::id).toList();
    Set<Long> kept = new HashSet<>(before.getLayerIdsList());
    kept.retainAll(Set.copyOf(ids));
    kept.removeAll(again);
    List<Long> gone = before.getLayerIdsList().stream().filter(id -> !kept.contains(id)).toList();
    List<Layer> added = layers.stream().filter(layer -> !kept.contains(layer.id())).toList();
    // With nothing to keep, a fresh start lets the vectors have another dimension.
    Version start = kept.isEmpty() ? EMPTY : base;
    try (Workspace workspace =
        files.build(spec.label(), start.files(), spec.settings(), context.heapBytes())) {
      workspace.remove(Row.inGroups(gone));
      LayerIndexer indexer = new LayerIndexer(spec, workspace, start.dimension(), opener);
      Map<Long, String> problems = indexer.add(added, before.getLayersRead(), context);
      if (!problems.isEmpty()) {
        LOG.warn(
            "The index on '{}' leaves out values of {} layers. One problem: {}",
            spec.column().getName(),
            problems.size(),
            problems.values().iterator().next());
      }
      finish.accept(workspace);
      Map<String, ManagedObject> stored = files.store(workspace, start.files());
      IndexContents.Builder after =
          before.toBuilder()
              .clearLayerIds()
              .addAllLayerIds(ids)
              .setLayersRead(before.getLayersRead() + added.size());
      gone.forEach(after::removeProblems);
      try (var rows = workspace.snapshot()) {
        after.putAllProblems(problems).setRows(rows.count(Filter.all()));
      }
      // No vector of the old dimension is left, so those that were left out for having another now
      // fit.
      if (start.dimension() != 0 && after.getRows() == 0 && after.getProblemsCount() > 0) {
        return build(spec, EMPTY, layers, Set.of(), context, finish);
      }
      return new Version(
          stored, indexer.dimension(), after.build().toByteString(), workspace.awaitingGraph());
    }
  }
}
