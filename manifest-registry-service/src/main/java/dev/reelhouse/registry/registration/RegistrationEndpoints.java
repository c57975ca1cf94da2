package dev.reelhouse.registry.registration;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.RegisterWithDatasetResponse;
import dev.reelhouse.proto.cloud.UnregisterFromDatasetResponse;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.TaskId;
import dev.reelhouse.proto.registry.CreatePartitionManifestsCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.proto.registry.UnregisterCall;
import dev.reelhouse.proto.versions.RegisterProgress;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.Task;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** The calls that add layers from files, and the one that takes layers away. */
@Component
final class RegistrationEndpoints implements RegistryEndpoints {
  private static final Schema RESULTS =
      new Schema(
          Stream.of(
                  "rerun_segment_id",
                  "rerun_segment_layer",
                  "rerun_segment_type",
                  "rerun_storage_url",
                  "rerun_task_id")
              .map(name -> Fields.required(name, Fields.UTF8))
              .toList());

  private final Registrar registrar;
  private final Snapshots snapshots;
  private final Commits commits;
  private final Tasks tasks;
  private final LayerTables tables;
  private final PendingUnregistrations unregistrations;

  RegistrationEndpoints(
      Registrar registrar,
      Snapshots snapshots,
      Commits commits,
      Tasks tasks,
      LayerTables tables,
      PendingUnregistrations unregistrations) {
    this.unregistrations = unregistrations;
    this.tables = tables;
    this.registrar = registrar;
    this.snapshots = snapshots;
    this.commits = commits;
    this.tasks = tasks;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(
            ManifestRegistryServiceGrpc.getRegisterWithDatasetMethod(),
            call -> encode(registrar.register(call)))
        .unary(
            ManifestRegistryServiceGrpc.getRegisterWithDatasetBlockingMethod(),
            this::registerAndWait)
        .unary(
            ManifestRegistryServiceGrpc.getCreatePartitionManifestsMethod(), this::createManifests)
        .unary(ManifestRegistryServiceGrpc.getUnregisterMethod(), this::unregister);
    rpcs.stream(ManifestRegistryServiceGrpc.getRegisterFilesMethod(), this::registerFiles);
  }

  private void registerFiles(RegisterCall call, Replies<RegisterProgress> replies) {
    List<String> notes = new ArrayList<>();
    Registrar.Progress eachPercent =
        new Registrar.Progress() {
          @Override
          public void report(int read, int files) {
            if (read % Math.ceilDiv(files, 100) == 0 || read == files) {
              replies.send(
                  RegisterProgress.newBuilder().setFiles(files).setFilesRead(read).build());
            }
          }

          @Override
          public void note(String sentence) {
            notes.add(sentence);
          }
        };
    List<Registrar.Result> results = registrar.register(call, _ -> true, eachPercent);
    replies.send(
        RegisterProgress.newBuilder()
            .setAnswer(encode(results))
            .addAllNotes(notes)
            .setSkipped((int) results.stream().filter(Registrar.Result::skipped).count())
            .build());
  }

  private RegisterWithDatasetResponse registerAndWait(RegisterCall call) {
    List<Registrar.Result> results = registrar.register(call);
    List<String> failures = new ArrayList<>();
    if (!results.isEmpty()) {
      tasks.awaitAll(
          results.stream().map(result -> result.task().id()).toList(),
          Duration.ofDays(1),
          ended ->
              ended.stream()
                  .filter(task -> task.status() != Task.Status.SUCCESS)
                  .forEach(task -> failures.add(Objects.toString(task.message(), "cancelled"))));
    }
    if (!failures.isEmpty()) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          "%d of %d sources failed:%n%s"
              .formatted(failures.size(), results.size(), String.join("\n", failures)));
    }
    return encode(results);
  }

  private RegisterWithDatasetResponse createManifests(CreatePartitionManifestsCall call) {
    RegisterCall.Builder register =
        RegisterCall.newBuilder().setEntry(call.getEntry()).setOnDuplicate(call.getOnDuplicate());
    List<String> ids = Names.of(call.getPartitionIdsList());
    if (call.getDataSourcesCount() == 0) {
      Snapshot snapshot = snapshots.current(DatasetRef.of(call.getEntry()));
      Collection<Segment> segments =
          ids.isEmpty()
              ? snapshot.segments().values()
              : ids.stream().map(snapshot::segment).toList();
      // A file that Reelhouse wrote never changes.
      Snapshot.layersOf(segments).stream()
          .filter(layer -> layer.objectId() == 0)
          .forEach(layer -> register.addDataSources(sourceOf(layer, call.getEntry())));
      return register.getDataSourcesCount() == 0
          ? encode(List.of())
          : registerAndWait(register.build());
    }
    if (!ids.isEmpty() && ids.size() != call.getDataSourcesCount()) {
      throw ReelhouseException.invalid("partition_ids and data_sources differ in length");
    }
    register.addAllDataSources(call.getDataSourcesList());
    for (int i = 0; i < ids.size(); i++) {
      register.getDataSourcesBuilder(i).setSegmentId(call.getPartitionIds(i));
    }
    return registerAndWait(register.build());
  }

  private static DataSource sourceOf(Layer layer, DatasetHandle dataset) {
    DataSource.Builder source =
        DataSource.newBuilder()
            .setStorageUrl(layer.file().getUrl())
            .setLayer(layer.name())
            .setSegmentId(Protos.segmentId(layer.segmentId()));
    if (layer.file().hasSharedAs()) {
      source
          .getStoreIdBuilder()
          .setKind(dataset.getStoreKind())
          .setRecordingId(layer.file().getSharedAs());
    }
    return source.build();
  }

  private UnregisterFromDatasetResponse unregister(UnregisterCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    List<String> segments = Names.of(call.getRequest().getSegmentsToDropList());
    Set<String> names = Set.copyOf(call.getRequest().getLayersToDropList());
    String subject = "%d segment ids, %d layer names".formatted(segments.size(), names.size());
    Task task = Task.ended("unregister", subject, Task.Status.SUCCESS, null);
    Snapshot after =
        commits.commit(
            dataset,
            task.kind(),
            draft -> {
              if (segments.isEmpty() && names.isEmpty()) {
                throw ReelhouseException.invalid(
                    "must specify at least 1 segment ID or layer for removal");
              }
              Snapshot before = draft.snapshot();
              Snapshot.layersOf(
                      segments.isEmpty() ? before.segments().values() : before.segments(segments))
                  .stream()
                  .filter(layer -> names.isEmpty() || names.contains(layer.name()))
                  .forEach(draft::remove);
              unregistrations.add(dataset.storageId(), segments, names);
              tasks.submitAll(dataset.storageId(), List.of(task));
            });
    return UnregisterFromDatasetResponse.newBuilder()
        .setData(
            Dataframes.encode(new BatchBuilder(new Schema(tables.layers(after).fields())).build()))
        .setTaskId(TaskId.newBuilder().setId(task.id()))
        .build();
  }

  private static RegisterWithDatasetResponse encode(List<Registrar.Result> results) {
    BatchBuilder rows = new BatchBuilder(RESULTS);
    for (Registrar.Result result : results) {
      rows.addRow(result.segmentId(), result.layer(), "rrd", result.url(), result.task().id());
    }
    return RegisterWithDatasetResponse.newBuilder()
        .setData(Dataframes.encode(rows.build()))
        .build();
  }
}
