package dev.reelhouse.registry.compat;

import static dev.reelhouse.registry.registration.RegistrationResults.encode;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.RegisterWithDatasetResponse;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.CreatePartitionManifestsCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.registration.Registrar;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.Task;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import org.springframework.stereotype.Component;

/** Registration that answers only once its tasks have ended. */
@Component
final class BlockingRegistrationEndpoints implements RegistryEndpoints {
  private final Registrar registrar;
  private final Snapshots snapshots;
  private final Tasks tasks;

  BlockingRegistrationEndpoints(Registrar registrar, Snapshots snapshots, Tasks tasks) {
    this.registrar = registrar;
    this.snapshots = snapshots;
    this.tasks = tasks;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(
            ManifestRegistryServiceGrpc.getRegisterWithDatasetBlockingMethod(),
            this::registerAndWait)
        .unary(
            ManifestRegistryServiceGrpc.getCreatePartitionManifestsMethod(), this::createManifests);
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
            .setStorageUrl(layer.file().url())
            .setLayer(layer.name())
            .setSegmentId(Protos.segmentId(layer.segmentId()));
    String recordingId = layer.file().sharedAs();
    if (recordingId != null) {
      source.getStoreIdBuilder().setKind(dataset.getStoreKind()).setRecordingId(recordingId);
    }
    return source.build();
  }
}
