package dev.reelhouse.registry;

import com.google.common.base.Suppliers;
import com.google.common.collect.Lists;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.ScanDatasetManifestResponse;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.DatasetKind;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.proto.registry.ScanCall;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Protos;
import dev.reelhouse.tasks.TaskState;
import dev.reelhouse.testing.Fixtures;
import dev.reelhouse.testing.TestPostgres;
import dev.reelhouse.testing.TestService;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.time.InstantSource;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** One replica of the registry, on a real PostgreSQL. */
public final class TestRegistry extends TestService {
  /** With the fixtures, the one root under which tests may name sources. */
  public static final Path ALLOWED = newFolder();

  private static final TestPostgres DATABASE = TestPostgres.create();
  private static final String STORAGE = newFolder().resolve("störage #1").toString();
  private static final Supplier<TestRegistry> FIRST = Suppliers.memoize(TestRegistry::replica);
  private static final Supplier<TestRegistry> SECOND = Suppliers.memoize(TestRegistry::replica);

  public final ManifestRegistryServiceBlockingStub stub;

  public TestRegistry(TestPostgres database, String storage, InstantSource clock) {
    String allowed = ALLOWED + "," + Fixtures.path("").normalize();
    start(builder(RegistryConfiguration.class, database, storage, allowed), clock);
    stub = ManifestRegistryServiceGrpc.newBlockingStub(bean(InternalChannels.class).registry());
  }

  /** A replica that tests share. */
  public static TestRegistry first() {
    return FIRST.get();
  }

  /** Another replica, on the same database and storage. */
  public static TestRegistry second() {
    return SECOND.get();
  }

  private static TestRegistry replica() {
    return new TestRegistry(DATABASE, STORAGE, Clock.systemUTC());
  }

  public static DatasetHandle newDataset() {
    return Handles.of(
        Protos.entryId(Tuid.next()), RandomIds.next(), DatasetKind.DATASET_KIND_RECORDING);
  }

  public static DataSource source(Path file, String layer) {
    return DataSource.newBuilder().setStorageUrl(file.toUri().toString()).setLayer(layer).build();
  }

  /** Registers the sources, and gives the ended task of each row of the answer. */
  public List<TaskState> register(
      DatasetHandle dataset, IfDuplicateBehavior onDuplicate, List<DataSource> sources) {
    var call =
        RegisterCall.newBuilder()
            .setEntry(dataset)
            .setOnDuplicate(onDuplicate)
            .addAllDataSources(sources);
    List<String> ids =
        Lists.transform(
            column(List.of(stub.registerWithDataset(call.build()).getData()), "rerun_task_id"),
            String.class::cast);
    Map<String, TaskState> ended = new HashMap<>();
    bean(Tasks.class)
        .awaitAll(
            ids, Duration.ofMinutes(1), tasks -> tasks.forEach(task -> ended.put(task.id(), task)));
    return ids.stream().map(ended::get).toList();
  }

  public List<DataframePart> scanLayers(DatasetHandle dataset) {
    return parts(
        stub.scanDatasetManifest(ScanCall.newBuilder().setEntry(dataset).build()),
        ScanDatasetManifestResponse::getData);
  }

  public static <R> List<DataframePart> parts(
      Iterator<R> replies, Function<R, DataframePart> data) {
    return Lists.newArrayList(replies).stream().map(data).toList();
  }

  /** One column of all the parts. */
  public static List<Object> column(List<DataframePart> parts, String column) {
    List<Object> values = new ArrayList<>();
    for (DataframePart part : parts) {
      Batch batch = Dataframes.decode(part);
      IntStream.range(0, batch.rows()).forEach(row -> values.add(batch.find(column).value(row)));
    }
    return values;
  }
}
