package dev.reelhouse.registry.registration;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR;
import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_SKIP;
import static dev.reelhouse.registry.TestRegistry.assertFails;
import static dev.reelhouse.registry.TestRegistry.column;
import static dev.reelhouse.registry.TestRegistry.source;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.UnregisterFromDatasetRequest;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.CreatePartitionManifestsCall;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.proto.registry.UnregisterCall;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Protos;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskState;
import io.grpc.Status;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RegistrationTest {
  private final TestRegistry registry = TestRegistry.first();
  private final DatasetHandle dataset = TestRegistry.newDataset();

  /** Two replicas take turns, so each catches up on what the other committed. */
  @Test
  void randomChangesAgreeWithAModelAtEveryRevision() {
    Random random = new Random(7);
    List<TestRegistry> replicas = List.of(registry, TestRegistry.second());
    Map<List<String>, Object> model = new HashMap<>();
    Map<Long, Set<List<String>>> history = new HashMap<>();
    for (long step = 0; step < 80; step++) {
      TestRegistry writer = replicas.get(random.nextInt(2));
      List<String> place = List.of("s" + random.nextInt(3), "l" + random.nextInt(2));
      if (random.nextInt(3) == 0) {
        var request =
            UnregisterFromDatasetRequest.newBuilder()
                .addSegmentsToDrop(Protos.segmentId(place.get(0)));
        writer.stub.unregister(
            UnregisterCall.newBuilder().setEntry(dataset).setRequest(request).build());
        model.keySet().removeIf(other -> other.get(0).equals(place.get(0)));
      } else {
        var mode =
            List.of(
                    IF_DUPLICATE_BEHAVIOR_ERROR,
                    IF_DUPLICATE_BEHAVIOR_SKIP,
                    IF_DUPLICATE_BEHAVIOR_OVERWRITE)
                .get(random.nextInt(3));
        Object score = random.nextBoolean() ? (Object) step : (Object) (step + 0.5);
        Path file = TestRecordings.write(place.get(0), score, step);
        TaskState task =
            writer.register(dataset, mode, List.of(source(file, place.get(1)))).getFirst();

        boolean skipped = model.containsKey(place) && mode != IF_DUPLICATE_BEHAVIOR_OVERWRITE;
        boolean conflicts =
            model.entrySet().stream()
                .anyMatch(
                    e -> !e.getKey().equals(place) && e.getValue().getClass() != score.getClass());
        boolean fails = skipped ? mode == IF_DUPLICATE_BEHAVIOR_ERROR : conflicts;
        assertThat(task.status())
            .as("step %d", step)
            .isEqualTo(fails ? Task.Status.FAILED : Task.Status.SUCCESS);
        if (!skipped && !conflicts) {
          model.put(place, score);
        }
      }
      TestRegistry reader = replicas.get(random.nextInt(2));
      assertThat(scores(reader)).as("step %d", step).isEqualTo(model);
      history.put(
          reader.bean(Snapshots.class).current(DatasetRef.of(dataset)).revision(),
          Set.copyOf(model.keySet()));
    }
    history.forEach(
        (revision, places) -> {
          Snapshot then = registry.bean(Snapshots.class).at(DatasetRef.of(dataset), revision);
          assertThat(Snapshot.layersOf(then.segments().values()))
              .map(layer -> List.of(layer.segmentId(), layer.name()))
              .containsExactlyInAnyOrderElementsOf(places);
        });
  }

  @Test
  void oneRequestMayChangeATypeEverywhereButNotInPart() {
    Path first = TestRecordings.write("a", 1L);
    Path second = TestRecordings.write("b", 2L);
    overwrite(first, second);

    Path half = TestRecordings.write("a", 1.5);
    assertThat(overwrite(half).getFirst().message())
        .contains("'property:score'", "List<Int64>", "List<Float64>")
        .contains(second.getFileName().toString(), half.getFileName().toString());

    // The second file is refused for the first's sake, so the old "b" stays and refuses the first.
    assertThat(overwrite(half, TestRecordings.write("b", "text")))
        .allMatch(task -> task.status() == Task.Status.FAILED);
    assertThat(scores(registry).values()).containsExactlyInAnyOrder(1L, 2L);

    overwrite(half, TestRecordings.write("b", 2.5));
    assertThat(scores(registry).values()).containsExactlyInAnyOrder(1.5, 2.5);
  }

  @Test
  void aReplacementOfAnotherTypeFailsAloneWhereverItStands() {
    overwrite(
        TestRecordings.write("a", 0L),
        TestRecordings.write("b", 0L),
        TestRecordings.write("c", 0L));
    for (int odd = 0; odd < 3; odd++) {
      Map<List<String>, Object> expected = scores(registry);
      Path[] files = new Path[3];
      for (int i = 0; i < 3; i++) {
        String id = Character.toString('a' + i);
        files[i] = TestRecordings.write(id, i == odd ? (Object) 0.5 : (Object) (odd + 1L));
        if (i != odd) {
          expected.put(List.of(id, "base"), odd + 1L);
        }
      }
      assertThat(overwrite(files))
          .filteredOn(task -> task.status() == Task.Status.FAILED)
          .extracting(TaskState::subject)
          .containsExactly(files[odd].toUri().toString());
      assertThat(scores(registry)).isEqualTo(expected);
    }
  }

  @Test
  void racingWritersOfOnePlaceHaveOneWinner() {
    List<Task.Status> outcomes = new CopyOnWriteArrayList<>();
    Workers.forEach(
        LongStream.range(0, 8).boxed().toList(),
        8,
        i -> {
          TestRegistry replica = i % 2 == 0 ? registry : TestRegistry.second();
          DataSource file = source(TestRecordings.write("same", i), "base");
          outcomes.add(
              replica
                  .register(dataset, IF_DUPLICATE_BEHAVIOR_ERROR, List.of(file))
                  .getFirst()
                  .status());
        });
    assertThat(outcomes).containsOnlyOnce(Task.Status.SUCCESS);
    assertThat(scores(registry)).hasSize(1);
  }

  @Test
  void aLargeFileWithoutAFooterIsScannedByATaskAndItsLargePropertyKept() throws IOException {
    String noise =
        new Random(1)
            .ints(3 << 20, '0', 'z')
            .mapToObj(Character::toString)
            .collect(Collectors.joining());
    Path file = TestRecordings.write("large", noise, 1, 2, 3);
    try (FileChannel channel = FileChannel.open(file, StandardOpenOption.WRITE)) {
      channel.truncate(channel.size() - 100);
    }
    TaskState task = overwrite(file).getFirst();
    assertThat(task.leaseOwner()).isNotNull();
    assertThat(task.status()).isEqualTo(Task.Status.SUCCESS);
    assertThat(task.message()).contains("truncated", "4 complete chunks");
    assertThat(scores(TestRegistry.second()).values()).containsExactly(noise);
  }

  @Test
  void aSlowScanDoesNotReplaceALaterOverwrite() {
    long before = Nanos.of(Instant.now());
    overwrite(TestRecordings.write("a", 2L));
    RegisterCall earlier =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .setOnDuplicate(IF_DUPLICATE_BEHAVIOR_OVERWRITE)
            .addDataSources(source(TestRecordings.write("a", 1L), "base"))
            .setAcceptedAtNanos(before)
            .build();
    Task scan = Task.pending(Registrar.TASK_KIND, "earlier", earlier.toByteString());
    Tasks tasks = registry.bean(Tasks.class);
    tasks.submitAll(Handles.storageId(dataset), List.of(scan));
    List<TaskState> ended = new ArrayList<>();
    tasks.awaitAll(List.of(scan.id()), Duration.ofMinutes(1), ended::addAll);
    assertThat(ended).map(TaskState::status).containsExactly(Task.Status.SUCCESS);
    assertThat(scores(registry).values()).containsExactly(2L);
  }

  @Test
  void aLinkThatLeadsNowhereFailsAlone() throws IOException {
    Path link =
        Files.createSymbolicLink(TestRegistry.ALLOWED.resolve("dangling.rrd"), Path.of("gone"));
    List<TaskState> tasks = overwrite(link, TestRecordings.write("a", 1L));
    assertThat(tasks)
        .map(TaskState::status)
        .containsExactly(Task.Status.FAILED, Task.Status.SUCCESS);
    assertThat(tasks.getFirst().message()).contains("dangling.rrd");
  }

  @Test
  void aBrokenLinkUnderAPrefixFailsAloneIfItMayHaveBeenARecordingOrAFolder() throws IOException {
    Path folder = Files.createDirectory(TestRegistry.ALLOWED.resolve("broken"));
    Files.move(TestRecordings.write("a", 1L), folder.resolve("a.rrd"));
    for (String name : List.of("b.rrd", "day2", "notes.txt")) {
      Files.createSymbolicLink(folder.resolve(name), Path.of("gone"));
    }
    RegisterCall call =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .setSkipUnchanged(true)
            .addDataSources(source(folder, "").toBuilder().setPrefix(true))
            .build();

    // The second time, nothing but the links is left to register.
    for (int round = 0; round < 2; round++) {
      assertThat(registry.bean(Registrar.class).register(call))
          .map(Registrar.Result::task)
          .filteredOn(task -> task.status() == Task.Status.FAILED)
          .map(Task::message)
          .containsExactly(
              "A symbolic link leads nowhere: " + folder.toUri() + "b.rrd",
              "A symbolic link leads nowhere: " + folder.toUri() + "day2");
    }
    assertThat(scores(registry)).containsOnlyKeys(List.of("a", "base"));
  }

  @Test
  void aPrefixSkipsUnchangedFilesAndFailsACopyAlone() throws IOException {
    Path folder = Files.createDirectory(TestRegistry.ALLOWED.resolve("prefix"));
    Path original = Files.move(TestRecordings.write("a", 1L), folder.resolve("a.RRD"));
    Files.writeString(folder.resolve("._a.rrd"), "attributes");
    RegisterCall call =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .setOnDuplicate(IF_DUPLICATE_BEHAVIOR_OVERWRITE)
            .setSkipUnchanged(true)
            .addDataSources(source(folder, "").toBuilder().setPrefix(true))
            .build();
    Registrar registrar = registry.bean(Registrar.class);
    assertThat(registrar.register(call)).hasSize(1);
    assertThat(registrar.register(call)).isEmpty();

    Files.copy(original, folder.resolve("copy.rrd"));
    assertThat(registrar.register(call).getFirst().task().message()).contains("a.RRD", "copy.rrd");
    assertThat(registry.bean(Snapshots.class).current(DatasetRef.of(dataset)).revision())
        .isEqualTo(1);
  }

  @Test
  void anUnchangedFileIsSkippedBehindALinkAndUnderTwoPrefixes() throws IOException {
    Path folder = Files.createDirectory(TestRegistry.ALLOWED.resolve("links"));
    Files.createSymbolicLink(folder.resolve("a.rrd"), TestRecordings.write("a", 1L));
    DataSource prefix = source(folder, "").toBuilder().setPrefix(true).build();
    RegisterCall.Builder call =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .setOnDuplicate(IF_DUPLICATE_BEHAVIOR_OVERWRITE)
            .setSkipUnchanged(true)
            .addDataSources(prefix);
    Registrar registrar = registry.bean(Registrar.class);
    assertThat(registrar.register(call.build())).hasSize(1);
    assertThat(registrar.register(call.build())).isEmpty();
    assertThat(registrar.register(call.addDataSources(prefix).build())).isEmpty();
  }

  @Test
  void blockingCallsFailWithTheirSourcesAndManifestsCanBeMadeAgain() throws IOException {
    Path file = TestRecordings.write("a", 1L);
    Path junk =
        Files.writeString(TestRegistry.ALLOWED.resolve("junk.rrd"), "this is not a recording");
    var call =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .addDataSources(source(file, ""))
            .addDataSources(source(junk, ""));
    assertFails(
        Status.Code.FAILED_PRECONDITION,
        "junk.rrd",
        () -> registry.stub.registerWithDatasetBlocking(call.build()));
    assertThat(scores(registry)).isEqualTo(Map.of(List.of("a", "base"), 1L));

    Files.move(TestRecordings.write("a", 5L, 1), file, StandardCopyOption.REPLACE_EXISTING);
    var again =
        CreatePartitionManifestsCall.newBuilder()
            .setEntry(dataset)
            .setOnDuplicate(IF_DUPLICATE_BEHAVIOR_OVERWRITE);
    registry.stub.createPartitionManifests(again.build());
    registry.stub.createPartitionManifests(
        again.addPartitionIds(Protos.segmentId("named")).addDataSources(source(file, "")).build());
    assertThat(scores(registry))
        .isEqualTo(Map.of(List.of("a", "base"), 5L, List.of("named", "base"), 5L));
  }

  @Test
  void aDroppedDatasetRefusesReadsAndCommitsOnEveryReplica() {
    overwrite(TestRecordings.write("a", 1L));
    TestRegistry.second().stub.dropDataset(DatasetCall.newBuilder().setEntry(dataset).build());
    assertFails(Status.Code.NOT_FOUND, "deleted", () -> registry.scanLayers(dataset));
    assertFails(Status.Code.NOT_FOUND, "deleted", () -> overwrite(TestRecordings.write("b", 1L)));
  }

  private List<TaskState> overwrite(Path... files) {
    return registry.register(
        dataset,
        IF_DUPLICATE_BEHAVIOR_OVERWRITE,
        Stream.of(files).map(file -> source(file, "base")).toList());
  }

  private Map<List<String>, Object> scores(TestRegistry replica) {
    List<DataframePart> parts = replica.scanLayers(dataset);
    List<Object> segments = column(parts, "rerun_segment_id");
    Map<List<String>, Object> scores = new HashMap<>();
    for (int row = 0; row < segments.size(); row++) {
      scores.put(
          List.of((String) segments.get(row), (String) column(parts, "rerun_layer_name").get(row)),
          ((List<?>) column(parts, "property:score").get(row)).getFirst());
    }
    return scores;
  }
}
