package dev.reelhouse.registry.upkeep;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.collect.Sets;
import dev.reelhouse.proto.cloud.UnregisterFromDatasetRequest;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.DiffCall;
import dev.reelhouse.proto.registry.ForkCall;
import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.registry.RestoreCall;
import dev.reelhouse.proto.registry.UnregisterCall;
import dev.reelhouse.proto.versions.LayerChange;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.proto.versions.MaintenanceReport;
import dev.reelhouse.registry.MovedClock;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.LayerRules;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.UpkeepSettings;
import dev.reelhouse.tasks.TaskState;
import dev.reelhouse.testing.TestPostgres;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.simple.JdbcClient;

/** Random histories on two replicas, with crashes, and with the collector racing slow commits. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
class RandomHistoryTest {
  private static final int STEPS = Integer.getInteger("steps", 120);
  private static final MaintainRequest EVERYTHING =
      MaintainRequest.newBuilder()
          .setCompact(true)
          .setCleanupBefore(Protos.timestamp(Long.MAX_VALUE))
          .build();

  private final MovedClock clock = new MovedClock();
  private final TestPostgres database = TestPostgres.create();
  private final Path storage = TestRegistry.newFolder();
  private final List<TestRegistry> replicas = new ArrayList<>(List.of(start(), start()));
  private final JdbcClient jdbc = JdbcClient.create(database.dataSource());
  private final SqlFaults faults = new SqlFaults(jdbc);
  private final List<VersionModel> datasets = new ArrayList<>();
  private final List<Path> sources = new ArrayList<>();
  private Random random = new Random(0);
  private long numbers;

  @AfterAll
  void stop() {
    replicas.forEach(TestRegistry::close);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void everyKeptRevisionReadsBackAndNoFileIsOrphaned(int seed) throws IOException {
    random = new Random(seed);
    for (int step = 0; step < STEPS; step++) {
      clock.advance(Duration.ofMinutes(1 + random.nextInt(20)));
      if (datasets.isEmpty()) {
        datasets.add(new VersionModel());
      }
      switch (random.nextInt(12)) {
        case 0 -> collectAlone();
        case 1, 2, 3 -> faults.during("slow", pick(SqlFaults.TABLES), this::race);
        case 4 -> faults.during("crash", pick(SqlFaults.TABLES), this::crash);
        default -> change();
      }
      for (VersionModel dataset : datasets) {
        int oldest = oldest(dataset);
        assertThat(oldest).isLessThanOrEqualTo(dataset.mustKeep);
        dataset.check(pick(replicas), dataset.head());
        dataset.check(pick(replicas), random.nextInt(oldest, dataset.head() + 1));
      }
    }
    replicas.set(0, start()).close();
    // Upkeep starts the checksums that a crash has cut short, and they store files too.
    collectAllThatIsUnused(UpkeepSettings.ROUTINE);
    awaitChecksums();
    collectAllThatIsUnused(UpkeepSettings.ROUTINE);
    for (VersionModel dataset : datasets) {
      IntStream.rangeClosed(oldest(dataset), dataset.head())
          .forEach(revision -> dataset.check(replicas.getFirst(), revision));
    }
    assertThat(storedFiles())
        .containsExactlyInAnyOrderElementsOf(
            jdbc.sql(
                    """
                    SELECT path FROM registry.objects WHERE id IN (
                      SELECT unnest(ARRAY[pack_id, object_id]) FROM registry.layers
                      UNION SELECT object_id FROM registry.derived_data)
                    """)
                .query(String.class)
                .list());

    List.copyOf(datasets).forEach(this::delete);
    collectAllThatIsUnused(EVERYTHING);
    assertThat(storedFiles()).isEmpty();
    for (String table :
        List.of("objects", "condemned_objects", "layers", "members", "revisions", "schemas")) {
      assertThat(jdbc.sql("TABLE registry." + table).query().listOfRows()).as(table).isEmpty();
    }
    assertThat(sources).allMatch(Files::exists);
  }

  @Test
  void theRoutineRunsOncePerClusterAndKeepsThirtyDays() throws IOException {
    VersionModel dataset = new VersionModel();
    write(dataset, "a");
    write(dataset, "a");
    Path foreign = Files.writeString(storage.resolve("packs/0123456789abcdef.pack"), "not ours");
    jdbc.sql("CREATE TABLE registry.other_feature (file bigint REFERENCES registry.objects)")
        .update();
    jdbc.sql(
            "INSERT INTO registry.other_feature SELECT object_id FROM registry.layers ORDER BY registered_at_nanos LIMIT 1")
        .update();

    clock.advance(Duration.ofDays(30).minusMinutes(10));
    runRoutine();
    assertThat(oldest(dataset)).isZero();

    clock.advance(Duration.ofHours(1));
    runRoutine();
    assertThat(oldest(dataset)).isEqualTo(2);
    assertThat(storedFiles()).hasSize(5);

    clock.advance(Duration.ofDays(7));
    runRoutine();
    assertThat(storedFiles()).as("only the old pack is gone").hasSize(4);
    dataset.check(replicas.getFirst(), 2);

    Files.delete(foreign);
    jdbc.sql("DROP TABLE registry.other_feature").update();
    delete(dataset);
    collectAllThatIsUnused(EVERYTHING);
  }

  private void awaitChecksums() {
    String running =
        """
        SELECT EXISTS (SELECT FROM registry.tasks
          WHERE status = 'pending' AND kind IN ('start-checksums', 'derive', 'derive-for-read'))
        """;
    await()
        .atMost(Duration.ofMinutes(2))
        .until(() -> !jdbc.sql(running).query(Boolean.class).single());
  }

  private void change() {
    VersionModel dataset = pick(datasets);
    String segment = "s" + random.nextInt(4);
    int action = random.nextInt(12);
    if (action == 0) {
      delete(dataset);
    } else if (action <= 3 && datasets.size() < 4) {
      atOldRevision(dataset, revision -> fork(dataset, revision));
    } else if (dataset.frozen) {
      TestRegistry.assertFails(
          Status.Code.FAILED_PRECONDITION, "frozen", () -> unregister(dataset, segment));
    } else if (action <= 4) {
      unregister(dataset, segment);
    } else if (action <= 6) {
      atOldRevision(dataset, revision -> restore(dataset, revision));
    } else if (action <= 8) {
      write(dataset, segment);
    } else {
      register(dataset, segment);
    }
  }

  /** The collector may take the revision first, and then the call must change nothing. */
  private void atOldRevision(VersionModel dataset, IntConsumer call) {
    int revision = random.nextInt(oldest(dataset), dataset.head() + 1);
    try {
      call.accept(revision);
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.NOT_FOUND) {
        throw e;
      }
      assertThat(revision).isLessThan(oldest(dataset));
    }
  }

  /** Makes the recurring task due, and waits until its next run has taken its place. */
  private void runRoutine() {
    String routine = "FROM registry.tasks WHERE kind = 'maintain' AND dedup_key = 'routine'";
    var ids = jdbc.sql("SELECT id " + routine).query(String.class);
    List<String> due = await().until(ids::list, found -> !found.isEmpty());
    pick(replicas).bean(Tasks.class).startNow(MaintenanceTask.KIND, "routine");
    await().atMost(Duration.ofMinutes(1)).until(() -> Collections.disjoint(ids.list(), due));
  }

  private void race() {
    MaintainRequest request = EVERYTHING.toBuilder().setUnsafeAllowRecentCleanup(true).build();
    MaintenanceTask rounds = pick(replicas).bean(MaintenanceTask.class);
    var collector =
        CompletableFuture.supplyAsync(
            () -> rounds.maintain(null, request),
            CompletableFuture.delayedExecutor(random.nextInt(30), TimeUnit.MILLISECONDS));
    change();
    assertThat(collector.join().getFailuresList()).isEmpty();
    datasets.forEach(dataset -> dataset.expire(clock.instant()));
  }

  /** The model changes only after a call has succeeded, so what a crash cuts off must not show. */
  private void crash() {
    if (random.nextBoolean()) {
      collect(EVERYTHING);
      return;
    }
    try {
      change();
    } catch (StatusRuntimeException
        | org.springframework.dao.DataAccessException
        | org.springframework.transaction.TransactionException e) {
      assertThat(Status.fromThrowable(e).getCode())
          .isIn(Status.Code.UNAVAILABLE, Status.Code.UNKNOWN);
    }
  }

  private void collectAlone() {
    assertThat(collect(EVERYTHING).getFailuresList()).isEmpty();
    datasets.forEach(
        dataset -> assertThat(oldest(dataset)).isGreaterThanOrEqualTo(expired(dataset)));
  }

  private int expired(VersionModel dataset) {
    Instant cutoff = clock.instant().minus(UpkeepSettings.LONGEST_CALL);
    return (int) dataset.times.stream().filter(time -> time.isBefore(cutoff)).count() - 1;
  }

  private MaintenanceReport collect(MaintainRequest request) {
    Instant cutoff =
        replicas.getFirst().bean(UpkeepSettings.class).revisionCutoff(request, clock.instant());
    datasets.forEach(dataset -> dataset.expire(cutoff));
    return pick(replicas).bean(MaintenanceTask.class).maintain(null, request);
  }

  /** One round notes what is unused, and one after the grace time deletes it. */
  private void collectAllThatIsUnused(MaintainRequest request) {
    collect(request);
    clock.advance(Duration.ofDays(8));
    assertThat(collect(request).getFailuresList()).isEmpty();
  }

  private void register(VersionModel dataset, String segment) {
    long number = ++numbers;
    sources.add(TestRecordings.write(segment, number, number));
    List<TaskState> tasks =
        pick(replicas)
            .register(
                dataset.handle,
                IF_DUPLICATE_BEHAVIOR_OVERWRITE,
                List.of(TestRegistry.source(sources.getLast(), Layer.BASE)));
    assertThat(tasks.getFirst().message()).isNull();
    dataset.edit(segments -> segments.put(segment, number), clock.instant());
  }

  /** Writes a file of Reelhouse's own, with one of a few schemas, so that those fall out of use. */
  private void write(VersionModel dataset, String segment) {
    long number = ++numbers;
    TestRegistry replica = pick(replicas);
    DatasetRef ref = DatasetRef.of(dataset.handle);
    Layer layer;
    try (NewLayers layers = new NewLayers(replica.bean(Packs.class));
        var writer = replica.bean(ManagedLayers.class).newWriter(ref, segment, Layer.BASE)) {
      writer.add(TestRecordings.chunk(segment, "/x" + number % 3, "value", number, number));
      layer = writer.store(layers);
      layers.finish();
    }
    replica
        .bean(Commits.class)
        .commit(
            ref,
            "write",
            draft ->
                new LayerRules(ref, IF_DUPLICATE_BEHAVIOR_OVERWRITE)
                    .admitAll(draft, List.of(layer)));
    dataset.edit(segments -> segments.put(segment, number), clock.instant());
  }

  private void unregister(VersionModel dataset, String segment) {
    var request =
        UnregisterFromDatasetRequest.newBuilder().addSegmentsToDrop(Protos.segmentId(segment));
    pick(replicas)
        .stub
        .unregister(
            UnregisterCall.newBuilder().setEntry(dataset.handle).setRequest(request).build());
    dataset.edit(segments -> segments.remove(segment), clock.instant());
  }

  private void restore(VersionModel dataset, int revision) {
    history()
        .restore(RestoreCall.newBuilder().setEntry(dataset.handle).setRevision(revision).build());
    if (!dataset.revisions.get(revision).equals(dataset.revisions.getLast())) {
      dataset.commit(dataset.revisions.get(revision), clock.instant());
    }
  }

  private void fork(VersionModel source, int revision) {
    VersionModel fork = new VersionModel();
    fork.frozen = random.nextInt(4) == 0;
    Map<String, Long> segments = new TreeMap<>(source.revisions.get(revision));
    ForkCall.Builder call = ForkCall.newBuilder();
    call.getDatasetBuilder().setSource(source.handle).setTarget(fork.handle);
    call.getRequestBuilder().setFrozen(fork.frozen).getSourceBuilder().setRevision(revision);
    if (segments.size() > 1 && random.nextBoolean()) {
      segments.remove(pick(List.copyOf(segments.keySet())));
      call.getRequestBuilder().addAllSegmentIds(segments.keySet());
    }
    history().fork(call.build());
    fork.commit(segments, clock.instant());
    datasets.add(fork);

    DiffCall.Builder diff = DiffCall.newBuilder().setFrom(source.handle).setTo(fork.handle);
    assertThat(history().diff(diff.build()).next().getChangesList())
        .extracting(LayerChange::getSegmentId)
        .containsExactlyElementsOf(
            new TreeSet<>(
                Sets.symmetricDifference(segments.entrySet(), source.revisions.getLast().entrySet())
                    .stream()
                    .map(Map.Entry::getKey)
                    .toList()));
  }

  private void delete(VersionModel dataset) {
    pick(replicas).stub.dropDataset(DatasetCall.newBuilder().setEntry(dataset.handle).build());
    datasets.remove(dataset);
  }

  private int oldest(VersionModel dataset) {
    Head head = replicas.getFirst().bean(Heads.class).read(Handles.storageId(dataset.handle));
    assertThat(head.revision()).isEqualTo(dataset.head());
    return (int) head.oldestRevision();
  }

  private List<String> storedFiles() throws IOException {
    try (Stream<Path> files = Files.walk(storage)) {
      return files
          .filter(Files::isRegularFile)
          .map(file -> storage.relativize(file).toString())
          .toList();
    }
  }

  private HistoryServiceGrpc.HistoryServiceBlockingStub history() {
    return HistoryServiceGrpc.newBlockingStub(pick(replicas).stub.getChannel());
  }

  private TestRegistry start() {
    return new TestRegistry(database, storage.toString(), clock);
  }

  private <T> T pick(List<T> items) {
    return items.get(random.nextInt(items.size()));
  }
}
