package dev.reelhouse.registry.registration;

import static dev.reelhouse.registry.registration.RegistrationResults.encode;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.UnregisterFromDatasetResponse;
import dev.reelhouse.proto.common.TaskId;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.proto.registry.UnregisterCall;
import dev.reelhouse.proto.versions.RegisterProgress;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.scans.LayerTables;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.Task;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** The calls that add layers from files, and the one that takes layers away. */
@Component
final class RegistrationEndpoints implements RegistryEndpoints {
  private final Registrar registrar;
  private final Commits commits;
  private final Tasks tasks;
  private final LayerTables tables;
  private final PendingUnregistrations unregistrations;

  RegistrationEndpoints(
      Registrar registrar,
      Commits commits,
      Tasks tasks,
      LayerTables tables,
      PendingUnregistrations unregistrations) {
    this.unregistrations = unregistrations;
    this.tables = tables;
    this.registrar = registrar;
    this.commits = commits;
    this.tasks = tasks;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(
            ManifestRegistryServiceGrpc.getRegisterWithDatasetMethod(),
            call -> encode(registrar.register(call)))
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
}
