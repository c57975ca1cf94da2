package dev.reelhouse.registry.history;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.registry.ConvertedFrom;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.proto.versions.TopicPatterns;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.history.Refresher.Move;
import dev.reelhouse.registry.registration.Registrar;
import dev.reelhouse.registry.registration.Sources;
import dev.reelhouse.registry.sources.UploadedPath;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.RegisteredFileProtos;
import dev.reelhouse.service.Protos;
import dev.reelhouse.storage.Location;
import dev.reelhouse.tasks.Task;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.springframework.stereotype.Component;

/**
 * The part of a {@code refresh} that is about converted layers. It notes where moved sources are
 * now, and has the changed ones converted again under the ids that they have.
 */
@Component
final class ConversionRefresher {
  private final Snapshots snapshots;
  private final Commits commits;
  private final Sources sources;
  private final Registrar registrar;
  private final Tasks tasks;

  ConversionRefresher(
      Snapshots snapshots, Commits commits, Sources sources, Registrar registrar, Tasks tasks) {
    this.snapshots = snapshots;
    this.commits = commits;
    this.sources = sources;
    this.registrar = registrar;
    this.tasks = tasks;
  }

  /** The converted layers whose source is, or lies below, a folder. An upload never changes. */
  static List<Layer> layersBelow(Snapshot dataset, String folderUrl) {
    return Snapshot.layersOf(dataset.segments().values()).stream()
        .filter(layer -> layer.source().isConverted())
        .filter(layer -> (layer.source().url() + "/").startsWith(folderUrl))
        .filter(layer -> UploadedPath.of(Location.parse(layer.source().url())) == null)
        .toList();
  }

  /** Waits for the conversions, and adds what came of them to a report. */
  RefreshReport refresh(DatasetRef dataset, Move move, RefreshReport others) {
    Snapshot before = snapshots.current(dataset);
    List<Layer> layers = layersBelow(before, move.from());
    // A frozen fork keeps the conversions that it has, and never reads their sources.
    if (layers.isEmpty() || before.head().frozen()) {
      return others;
    }
    List<String> problems = new ArrayList<>();
    Map<String, String> newUrls = new HashMap<>();
    for (String url : layers.stream().map(layer -> layer.source().url()).distinct().toList()) {
      try {
        newUrls.put(url, sources.locateConvertible(dataset, move.apply(url)).toString());
      } catch (ReelhouseException e) {
        problems.add(e.getMessage());
      }
    }
    List<Layer> found =
        layers.stream().filter(layer -> newUrls.containsKey(layer.source().url())).toList();
    commitMoves(dataset, newUrls);
    List<Registrar.Result> changed = new ArrayList<>();
    ListMultimap<TopicPatterns, Layer> byTopics =
        Multimaps.index(found, layer -> conversionOf(layer).getTopics());
    byTopics
        .asMap()
        .forEach(
            (topics, group) ->
                changed.addAll(convert(call(dataset, topics, group, newUrls), problems)));
    // A source that cannot be opened has one result, without a segment.
    Set<List<String>> due = new HashSet<>();
    changed.forEach(result -> due.add(List.of(result.url(), result.segmentId())));
    Snapshot after = snapshots.current(dataset);
    int refreshed = 0;
    int refused = layers.size() - found.size();
    for (Layer layer : found) {
      Layer now = after.layer(layer.segmentId(), layer.name());
      String url = Objects.requireNonNull(newUrls.get(layer.source().url()));
      if ((due.contains(List.of(url, layer.segmentId())) || due.contains(List.of(url, "")))
          && now != null
          && now.objectId() == layer.objectId()) {
        refused++;
      } else if (now != null && now.id() != layer.id()) {
        refreshed++;
      }
    }
    return others.toBuilder()
        .setRevision(after.revision())
        .setRefreshed(others.getRefreshed() + refreshed)
        .setRefused(others.getRefused() + refused)
        .setUnchanged(others.getUnchanged() + layers.size() - refreshed - refused)
        .addAllProblems(
            problems.stream().limit(Refresher.MAX_PROBLEMS - others.getProblemsCount()).toList())
        .build();
  }

  private void commitMoves(DatasetRef dataset, Map<String, String> newUrls) {
    commits.commit(
        dataset,
        "refresh",
        draft -> {
          long id = RandomIds.next();
          for (Layer layer : layersBelow(draft.snapshot(), "")) {
            String url = layer.source().url();
            if (newUrls.get(url) instanceof String moved && !moved.equals(url)) {
              draft.relocate(
                  layer.convertedFrom(layer.source().withUrl(moved)),
                  layer.file().withLayerId(++id));
            }
          }
        });
  }

  private static RegisterCall call(
      DatasetRef dataset,
      TopicPatterns topics,
      Collection<Layer> layers,
      Map<String, String> urls) {
    List<DataSource> named =
        layers.stream()
            .map(
                layer -> {
                  ConvertedFrom from = conversionOf(layer);
                  return DataSource.newBuilder()
                      .setStorageUrl(Objects.requireNonNull(urls.get(layer.source().url())))
                      .setLayer(layer.name())
                      .setSegmentId(Protos.segmentId(from.getIdStem()))
                      .build();
                })
            .distinct()
            .toList();
    return RegisterCall.newBuilder()
        .setEntry(dataset.handle())
        .addAllDataSources(named)
        .setOnDuplicate(IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE)
        .setSkipUnchanged(true)
        .setOnlyHeldSegments(true)
        .setTopics(topics)
        .build();
  }

  /** Returns a result for each segment that had changed. */
  private List<Registrar.Result> convert(RegisterCall call, List<String> problems) {
    List<Registrar.Result> results = registrar.register(call);
    if (results.isEmpty()) {
      return results;
    }
    tasks.awaitAll(
        results.stream().map(result -> result.task().id()).distinct().toList(),
        Duration.ofDays(1),
        ended ->
            ended.stream()
                .filter(task -> task.status() != Task.Status.SUCCESS)
                .forEach(task -> problems.add(Objects.toString(task.message(), "cancelled"))));
    return results;
  }

  private static ConvertedFrom conversionOf(Layer layer) {
    return RegisteredFileProtos.encode(Objects.requireNonNull(layer.source().conversion()));
  }
}
