package dev.reelhouse.catalog;

import com.google.common.base.Suppliers;
import com.google.protobuf.Empty;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc.CatalogServiceBlockingStub;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.DatasetEntry;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.registry.DatasetState;
import dev.reelhouse.proto.registry.DatasetStates;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.testing.TestPostgres;
import dev.reelhouse.testing.TestS3;
import dev.reelhouse.testing.TestService;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Supplier;
import org.springframework.context.support.GenericApplicationContext;

/** A catalog on a real PostgreSQL, beside a registry that only describes and drops datasets. */
public final class TestCatalog extends TestService {
  /** The one root under which tests may name tables. */
  public static final Path ALLOWED = newFolder();

  private static final Supplier<TestPostgres> DATABASE = Suppliers.memoize(TestPostgres::create);
  private static final Supplier<TestCatalog> ON_DISK =
      Suppliers.memoize(() -> new TestCatalog(newFolder().resolve("störage #1").toString()));
  private static final Supplier<TestCatalog> ON_S3 =
      Suppliers.memoize(() -> new TestCatalog(TestS3.get().newPrefix()));
  private static final AtomicInteger NAMES = new AtomicInteger();

  public final Map<Long, DatasetState> states = new ConcurrentHashMap<>();
  public final Set<Long> dropped = ConcurrentHashMap.newKeySet();
  public final AtomicInteger describeCalls = new AtomicInteger();
  public final CatalogServiceBlockingStub stub;
  public volatile boolean registryIsDown;
  public volatile Duration clockOffset = Duration.ZERO;

  private TestCatalog(String storage) {
    start(
        builder(CatalogConfiguration.class, DATABASE.get(), storage, ALLOWED.toString())
            .properties("reelhouse.tables.write-memory=100MB")
            .initializers(
                (GenericApplicationContext beans) ->
                    beans.registerBean("registry", BindableService.class, () -> this::registry)),
        () -> Instant.now().plus(clockOffset));
    stub = CatalogServiceGrpc.newBlockingStub(bean(InternalChannels.class).catalog());
  }

  /** A replica that keeps managed tables on disk. */
  public static TestCatalog onDisk() {
    return ON_DISK.get();
  }

  /** Another replica on the same database, which keeps them on S3. */
  public static TestCatalog onS3() {
    return ON_S3.get();
  }

  public static String newName() {
    return "entry_" + NAMES.incrementAndGet();
  }

  public DatasetEntry createDataset(String name) {
    return stub.createDatasetEntry(CreateDatasetEntryRequest.newBuilder().setName(name).build())
        .getDataset();
  }

  public void delete(EntryId id) {
    stub.deleteEntry(DeleteEntryRequest.newBuilder().setId(id).build());
  }

  public List<EntryDetails> find(EntryFilter.Builder filter) {
    return stub.findEntries(FindEntriesRequest.newBuilder().setFilter(filter).build())
        .getEntriesList();
  }

  private ServerServiceDefinition registry() {
    return new Rpcs(ManifestRegistryServiceGrpc.getServiceDescriptor())
        .unary(
            ManifestRegistryServiceGrpc.getDescribeDatasetsMethod(),
            call -> {
              describeCalls.incrementAndGet();
              var known = DatasetStates.newBuilder();
              call.getStorageIdsList().stream()
                  .filter(states::containsKey)
                  .forEach(id -> known.putStates(id, states.get(id)));
              return known.build();
            })
        .unary(
            ManifestRegistryServiceGrpc.getDropDatasetMethod(),
            call -> {
              if (registryIsDown) {
                throw Status.UNAVAILABLE.asRuntimeException();
              }
              dropped.add(Handles.storageId(call.getEntry()));
              return Empty.getDefaultInstance();
            })
        .refuseTheRest()
        .build();
  }
}
