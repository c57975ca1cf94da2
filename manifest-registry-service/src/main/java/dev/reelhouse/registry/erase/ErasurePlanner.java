package dev.reelhouse.registry.erase;

import com.google.common.collect.HashMultimap;
import com.google.common.collect.Iterables;
import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import com.google.common.collect.Sets;
import com.google.common.primitives.Longs;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.erase.EraseRequest;
import dev.reelhouse.proto.erase.ErasurePlan;
import dev.reelhouse.registry.datasets.ForkRows;
import dev.reelhouse.registry.datasets.HistoryEdits;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.search.IndexPurge;
import dev.reelhouse.registry.space.Uploads;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.Scope;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import java.sql.ResultSet;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Turns a request into a job, and says what that would touch and leave. It changes nothing. */
@Component
final class ErasurePlanner {
  private static final int PARALLEL_READS = 8;

  private final SegmentChoice choice;
  private final ForkRows forks;
  private final HistoryEdits history;
  private final LayerRows layers;
  private final SourceRows sources;
  private final FilePlanner files;
  private final IndexPurge indexes;
  private final Uploads uploads;
  private final JdbcClient jdbc;
  private final Location root;

  ErasurePlanner(
      SegmentChoice choice,
      ForkRows forks,
      HistoryEdits history,
      LayerRows layers,
      SourceRows sources,
      FilePlanner files,
      IndexPurge indexes,
      Uploads uploads,
      JdbcClient jdbc,
      StorageSettings settings) {
    this.choice = choice;
    this.forks = forks;
    this.history = history;
    this.layers = layers;
    this.sources = sources;
    this.files = files;
    this.indexes = indexes;
    this.uploads = uploads;
    this.jdbc = jdbc;
    root = settings.root();
  }

  ErasurePlan plan(long storageId, EraseRequest request) {
    Set<Long> family = forks.family(Set.of(storageId));
    SortedSet<String> ids = choice.choose(storageId, family, request);
    Planning planning = new Planning();
    planning.add(family, ids);
    planning.findUnusedUploads(family, ids);
    planning.findUnreadRecordings(family, ids);
    planning.plan.getReportBuilder().addAllSegmentIds(ids);
    return planning.finish();
  }

  private final class Planning {
    final ErasurePlan.Builder plan = ErasurePlan.newBuilder();
    private final SetMultimap<Set<Long>, String> segmentsByFamily = LinkedHashMultimap.create();
    private final Map<Long, Layer> erased = new HashMap<>();
    private final Set<ErasedSource> erasedSources = new LinkedHashSet<>();
    private final Map<Long, Layer> lookAlikes = new HashMap<>();
    private final Map<String, Set<String>> recordingsByUrl = new ConcurrentHashMap<>();

    /** The datasets that had the segments or were sent them, though they may have no layer now. */
    private final Set<Long> formerHolders = new HashSet<>();

    /** Another family joins if it has the same segment from the same upload, which is to go. */
    void add(Set<Long> family, Collection<String> ids) {
      if (!segmentsByFamily.putAll(family, ids)) {
        return;
      }
      List<Layer> own = history.layersOf(family, ids);
      own.forEach(layer -> erased.put(layer.id(), layer));
      Set<ErasedSource> from = sources.of(family, ids, own);
      erasedSources.addAll(from);
      formerHolders.addAll(sources.rememberedBy(family, ids));
      Set<Long> contents =
          own.stream().map(layer -> layer.source().fingerprint()).collect(Collectors.toSet());
      List<Layer> sharing = new ArrayList<>();
      for (Layer other : namesakes(ids)) {
        ErasedSource source = ErasedSource.of(other.source());
        if (from.contains(source) && sources.isUpload(source.url()) && isOwnRecording(other)) {
          sharing.add(other);
        } else if (from.contains(source) || contents.contains(other.source().fingerprint())) {
          lookAlikes.put(other.id(), other);
        }
      }
      SetMultimap<Long, String> joining = LinkedHashMultimap.create();
      for (Layer other : sharing) {
        history.holders(List.of(other)).keySet().forEach(id -> joining.put(id, other.segmentId()));
      }
      joining.asMap().forEach((holder, shared) -> add(forks.family(Set.of(holder)), shared));
    }

    /**
     * False for a recording that was registered under another id, as one calibration is for many
     * segments. To share that does not make two segments the same episode.
     */
    private boolean isOwnRecording(Layer layer) {
      return layer.source().isConverted()
          || recordingsIn(layer.source().url()).contains(layer.segmentId());
    }

    private Set<String> recordingsIn(String url) {
      return recordingsByUrl.computeIfAbsent(url, _ -> files.recordingsIn(Location.parse(url)));
    }

    /** The layers of any dataset that have one of these ids, and are not yet to be erased. */
    private List<Layer> namesakes(Collection<String> ids) {
      Set<Long> all =
          jdbc.sql("SELECT id FROM registry.layers WHERE segment_id = ANY (?)")
              .param(ids.toArray(String[]::new))
              .query((row, _) -> row.getLong("id"))
              .set();
      return layers.withIds(Sets.difference(all, erased.keySet()));
    }

    /**
     * An id alone does not prove that an unregistered upload is of this episode, and it may be the
     * only copy of another. So it goes only if a task shows that it was sent to these datasets.
     */
    void findUnusedUploads(Set<Long> family, Set<String> ids) {
      SetMultimap<String, Long> sent =
          datasetsByText(
              "SELECT DISTINCT subject, dataset_id FROM registry.tasks WHERE dataset_id = ANY (?)",
              family);
      Set<String> known = erasedSources.stream().map(ErasedSource::url).collect(Collectors.toSet());
      String visible = Scope.current().uploads(root).toFolderUrl();
      for (Location upload : uploads.listUnused()) {
        Rpcs.checkNotCancelled();
        String url = upload.toString();
        if (!url.endsWith(".rrd")
            || known.contains(url)
            || !(sent.containsKey(url) || url.startsWith(visible))) {
          continue;
        }
        for (String id : Sets.intersection(files.recordingsIn(upload), ids)) {
          if (sent.containsKey(url)) {
            addUnread(url, id, sent.get(url));
          } else {
            remains(
                "upload",
                url,
                "no dataset uses it, but it has a recording '%s'. See `reelhouse uploads`"
                    .formatted(id));
          }
        }
      }
    }

    /**
     * An upload that other segments read may have these too, with no layer to show it: they were
     * skipped as duplicates, or their revisions are gone and an erasure has rewritten the file.
     */
    void findUnreadRecordings(Set<Long> family, Set<String> ids) {
      SetMultimap<String, Long> readers =
          datasetsByText(
              """
              SELECT DISTINCT url, dataset_id FROM registry.layers l JOIN registry.members ON layer_id = l.id
              WHERE dataset_id = ANY (?) AND shared_as IS NOT NULL AND starts_with(url, 'uploads/')
              """,
              family);
      Workers.forEach(
          readers.keySet().stream().map(sources::toUrl).toList(),
          PARALLEL_READS,
          url -> {
            Rpcs.checkNotCancelled();
            var _ = recordingsIn(url);
          });
      for (String path : readers.keySet()) {
        String url = sources.toUrl(path);
        for (String id : Sets.intersection(recordingsIn(url), ids)) {
          addUnread(url, id, readers.get(path));
        }
      }
    }

    private void addUnread(String url, String recordingId, Set<Long> datasets) {
      if (erasedSources.add(new ErasedSource(url, recordingId, false))) {
        formerHolders.addAll(datasets);
        plan.getJobBuilder()
            .addUnusedUploadsBuilder()
            .setPath(sources.toStored(url))
            .setRecordingId(recordingId);
      }
    }

    /** The query takes the family, and gives a text and a dataset. */
    private SetMultimap<String, Long> datasetsByText(String query, Set<Long> family) {
      SetMultimap<String, Long> datasets = HashMultimap.create();
      jdbc.sql(query)
          .param(Longs.toArray(family))
          .query(
              (ResultSet row) -> {
                datasets.put(row.getString(1), row.getLong(2));
              });
      return datasets;
    }

    ErasurePlan finish() {
      Map<Long, ErasurePlan.Involvement.Builder> datasets = new LinkedHashMap<>();
      Function<Long, ErasurePlan.Involvement.Builder> involve =
          id -> datasets.computeIfAbsent(id, ErasurePlan.Involvement.newBuilder()::setStorageId);
      Set<Long> all = new HashSet<>();
      segmentsByFamily
          .asMap()
          .forEach(
              (family, ids) -> {
                plan.getJobBuilder()
                    .addFamiliesBuilder()
                    .addAllStorageIds(family)
                    .addAllSegmentIds(ids);
                all.addAll(family);
              });
      history.holders(erased.values()).forEach((id, n) -> involve.apply(id).setErasedLayers(n));
      formerHolders.forEach(id -> involve.apply(id).setStorageId(id));
      lookAlikes.keySet().removeAll(erased.keySet());
      history
          .holders(lookAlikes.values())
          .keySet()
          .forEach(id -> involve.apply(id).setHasOwnCopy(true));

      FilePlanner.Plan work = files.plan(erasedSources, erased.keySet());
      List<Layer> moved = new ArrayList<>(work.orphaned);
      for (FilePlanner.Rewrite rewrite : Iterables.concat(work.uploadRewrites, work.copyRewrites)) {
        moved.addAll(rewrite.readers());
        moved.addAll(rewrite.copies());
        String url = rewrite.file().toString();
        touches(
            sources.isUpload(url) ? "upload" : "copy", url, "rewritten with its other recordings");
      }
      history.holders(moved).forEach((id, n) -> involve.apply(id).setMovedLayers(n));
      work.deletions.forEach(file -> touches("upload", file.toString(), "deleted"));
      work.orphaned.stream()
          .map(layer -> layer.source().url())
          .distinct()
          .forEach(
              url ->
                  touches(
                      "upload",
                      url,
                      "deleted whole. Its other segments keep their converted layers"));
      long written =
          erased.values().stream()
              .mapToLong(Layer::objectId)
              .filter(id -> id != 0)
              .distinct()
              .count();
      if (written > 0) {
        touches("recordings", "", written + " converted, copied or streamed: deleted");
      }
      if (indexes.count(all) > 0) {
        touches("indexes", "", indexes.count(all) + " merged, without their old versions");
      }
      work.needed.forEach(
          file ->
              remains("upload", file.toString(), "another segment is made from the same bytes"));
      work.usersFiles.forEach(
          url -> remains("source", url, "your own file, which Reelhouse never changes"));
      datasets.values().forEach(plan::addDatasets);
      return plan.build();
    }

    private void touches(String kind, String name, String detail) {
      plan.getReportBuilder().addTouchedBuilder().setKind(kind).setName(name).setDetail(detail);
    }

    private void remains(String kind, String name, String detail) {
      plan.getReportBuilder().addRemainingBuilder().setKind(kind).setName(name).setDetail(detail);
    }
  }
}
