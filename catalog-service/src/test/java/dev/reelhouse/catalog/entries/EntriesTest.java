package dev.reelhouse.catalog.entries;

import static dev.reelhouse.catalog.TestCatalog.assertFails;
import static dev.reelhouse.catalog.TestCatalog.newName;
import static io.grpc.Status.Code.ALREADY_EXISTS;
import static io.grpc.Status.Code.INVALID_ARGUMENT;
import static io.grpc.Status.Code.NOT_FOUND;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Empty;
import dev.reelhouse.catalog.TestCatalog;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.catalog.ApplyDatasetPolicyCall;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.DatasetDetails;
import dev.reelhouse.proto.cloud.DatasetEntry;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryDetailsUpdate;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.EntryKind;
import dev.reelhouse.proto.cloud.UpdateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.UpdateEntryRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.proto.registry.DatasetState;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Protos;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.simple.JdbcClient;

class EntriesTest {
  private final TestCatalog catalog = TestCatalog.onDisk();

  @Test
  void aDatasetResolvesByIdNameAndStorageId() {
    String name = newName();
    DatasetEntry dataset = catalog.createDataset(name);
    ResolvedEntry resolved = resolve(id(dataset));
    assertThat(resolved.getHandle()).isEqualTo(dataset.getDatasetHandle());
    assertThat(resolved.getDatasetDetails()).isEqualTo(dataset.getDatasetDetails());
    assertThat(catalog.stub.resolveEntry(EntryRef.newBuilder().setName(name).build()))
        .isEqualTo(resolved);
    assertThat(
            catalog.stub.resolveEntry(
                EntryRef.newBuilder().setStorageId(storageId(id(dataset))).build()))
        .isEqualTo(resolved);
    assertThat(read(id(dataset))).isEqualTo(dataset);

    ResolvedEntry blueprints = resolve(dataset.getDatasetDetails().getBlueprintDataset());
    assertThat(blueprints.getOwnerName()).isEqualTo(name);
    assertThat(blueprints.getDetails().getName()).isEqualTo("__bp_" + EntryFinder.id(id(dataset)));
    assertThat(blueprints.getHandle().getStoreKind()).isEqualTo(StoreKind.STORE_KIND_BLUEPRINT);
  }

  @Test
  void assetDatasetsAreFoundOnlyByTheirKind() {
    EntryId assets = catalog.createDataset(newName()).getDatasetDetails().getAssetDataset();
    var filter = EntryFilter.newBuilder().setId(assets);
    assertThat(catalog.find(filter)).isEmpty();
    assertThat(
            catalog.find(filter.setEntryKind(EntryKind.ENTRY_KIND_DATASET).addEntryKindsValue(99)))
        .isEmpty();
    assertThat(catalog.find(filter.addEntryKinds(EntryKind.ENTRY_KIND_ASSET_DATASET))).hasSize(1);
    assertThat(catalog.find(filter.setName("other"))).isEmpty();
    assertThat(catalog.find(EntryFilter.newBuilder().addEntryKindsValue(99))).isEmpty();
    assertFails(
        INVALID_ARGUMENT,
        "unspecified",
        () -> catalog.find(filter.addEntryKinds(EntryKind.ENTRY_KIND_UNSPECIFIED)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"", "a\0b", "a/b", "é", "a\n", "x'; --"})
  void oddNamesAreInvalidEverywhere(String name) {
    EntryId id = id(catalog.createDataset(newName()));
    assertFails(INVALID_ARGUMENT, "A name must be", () -> catalog.createDataset(name));
    assertFails(INVALID_ARGUMENT, "A name must be", () -> rename(id, name));
    assertFails(
        INVALID_ARGUMENT,
        "A name must be",
        () -> catalog.find(EntryFilter.newBuilder().setName(name)));
    assertFails(
        INVALID_ARGUMENT,
        "A name must be",
        () -> catalog.stub.resolveEntry(EntryRef.newBuilder().setName(name).build()));
  }

  @Test
  void theServersOwnNamesAndEntriesAreKept() {
    assertFails(INVALID_ARGUMENT, "hidden", () -> catalog.createDataset("__bp_mine"));
    assertFails(ALREADY_EXISTS, "__entries", () -> catalog.createDataset("__entries"));
    EntryId system = catalog.find(EntryFilter.newBuilder().setName("__entries")).getFirst().getId();
    assertFails(INVALID_ARGUMENT, "cannot be deleted", () -> catalog.delete(system));
    assertFails(INVALID_ARGUMENT, "cannot be renamed", () -> rename(system, newName()));
    assertFails(NOT_FOUND, "not a dataset", () -> read(system));
  }

  @Test
  void anIdCanBeReusedButNeverItsStorage() {
    var request =
        CreateDatasetEntryRequest.newBuilder()
            .setName(newName())
            .setId(Protos.entryId(new Tuid(-1, -2)));
    DatasetEntry first = catalog.stub.createDatasetEntry(request.build()).getDataset();
    assertThat(id(first)).isEqualTo(request.getId());
    request.setName(newName());
    assertFails(
        ALREADY_EXISTS, "with the id", () -> catalog.stub.createDatasetEntry(request.build()));
    catalog.delete(id(first));
    assertThat(
            catalog
                .stub
                .createDatasetEntry(request.build())
                .getDataset()
                .getDatasetHandle()
                .getDatasetUrl())
        .isNotEqualTo(first.getDatasetHandle().getDatasetUrl());
  }

  @Test
  void oneOfManyCreatorsWinsAName() {
    String name = newName();
    List<Status.Code> outcomes = new CopyOnWriteArrayList<>();
    int before = catalog.find(EntryFilter.newBuilder()).size();
    Workers.forEach(
        Collections.nCopies(8, name),
        8,
        _ -> outcomes.add(outcome(() -> catalog.createDataset(name))));
    assertThat(outcomes)
        .containsOnlyOnce(Status.Code.OK)
        .containsOnly(Status.Code.OK, ALREADY_EXISTS);
    assertThat(catalog.find(EntryFilter.newBuilder())).hasSize(before + 2);
  }

  @Test
  void namesFollowAMap() {
    Random random = new Random(7);
    String prefix = newName() + ".";
    Map<String, EntryId> model = new TreeMap<>();
    for (int step = 0; step < 150; step++) {
      String name = prefix + random.nextInt(5);
      String other = prefix + random.nextInt(5);
      EntryId id = model.get(name);
      if (id == null) {
        model.put(name, id(catalog.createDataset(name)));
      } else if (random.nextInt(3) == 0) {
        catalog.delete(model.remove(name));
        assertFails(NOT_FOUND, "no entry", () -> catalog.delete(id));
      } else if (model.containsKey(other) && !other.equals(name)) {
        assertFails(ALREADY_EXISTS, other, () -> rename(id, other));
      } else {
        rename(id, other);
        model.put(other, model.remove(name));
      }
      assertThat(
              catalog.find(EntryFilter.newBuilder()).stream()
                  .filter(e -> e.getName().startsWith(prefix)))
          .map(entry -> Map.entry(entry.getName(), entry.getId()))
          .containsExactlyElementsOf(model.entrySet());
    }
  }

  @Test
  void updatedAtIsTheLaterOfBothServicesAndCostsOneCall() {
    DatasetEntry dataset = catalog.createDataset(newName());
    assertThat(rename(id(dataset), dataset.getDetails().getName())).isEqualTo(dataset.getDetails());
    long renamed = Protos.nanos(rename(id(dataset), newName()).getUpdatedAt());
    assertThat(renamed).isGreaterThan(Protos.nanos(dataset.getDetails().getUpdatedAt()));

    var state =
        DatasetState.newBuilder().setUpdatedAtNanos(renamed - 1).setRequiredClientProtocolLevel(2);
    catalog.states.put(storageId(id(dataset)), state.build());
    assertThat(read(id(dataset)).getDetails().getUpdatedAt()).isEqualTo(Protos.timestamp(renamed));
    assertThat(read(id(dataset)).getRequiredClientProtocolLevel()).isEqualTo(2);

    catalog.states.put(storageId(id(dataset)), state.setUpdatedAtNanos(renamed + 1).build());
    catalog.describeCalls.set(0);
    assertThat(catalog.find(EntryFilter.newBuilder()))
        .map(EntryDetails::getUpdatedAt)
        .contains(Protos.timestamp(renamed + 1));
    assertThat(catalog.describeCalls).hasValue(1);
  }

  @Test
  void deletingTakesOnlyTheHiddenDatasetsThatTheEntryOwns() {
    DatasetEntry owner = catalog.createDataset(newName());
    DatasetEntry borrower = catalog.createDataset(newName());
    DatasetDetails own = borrower.getDatasetDetails();
    List<Long> doomed =
        Stream.of(id(borrower), own.getBlueprintDataset(), own.getAssetDataset())
            .map(this::storageId)
            .toList();
    update(id(borrower), owner.getDatasetDetails().toBuilder());
    catalog.delete(id(borrower));

    assertThat(catalog.dropped).containsAll(doomed);
    assertFails(NOT_FOUND, "no entry", () -> resolve(own.getBlueprintDataset()));
    assertThat(read(id(owner))).isEqualTo(owner);
    assertThat(catalog.dropped)
        .doesNotContain(storageId(owner.getDatasetDetails().getBlueprintDataset()));
  }

  @Test
  @Timeout(60)
  void aDropIsRetriedUntilTheRegistryTakesIt() throws InterruptedException {
    DatasetEntry dataset = catalog.createDataset(newName());
    long storageId = storageId(id(dataset));
    JdbcClient.StatementSpec pending =
        catalog
            .bean(JdbcClient.class)
            .sql("SELECT dataset_id FROM catalog.tasks WHERE kind = 'drop' AND status = 'pending'");
    List<TestCatalog> replicas = List.of(catalog, TestCatalog.onS3());
    replicas.forEach(replica -> replica.registryIsDown = true);
    try {
      catalog.delete(id(dataset));
      assertThat(pending.query(Long.class).list()).contains(storageId);
    } finally {
      replicas.forEach(replica -> replica.registryIsDown = false);
    }
    catalog
        .bean(JdbcClient.class)
        .sql("UPDATE catalog.tasks SET not_before = now() WHERE kind = 'drop'")
        .update();
    while (!pending.query(Long.class).list().isEmpty()) {
      Thread.sleep(50);
    }
    assertThat(replicas).anyMatch(replica -> replica.dropped.contains(storageId));
  }

  @Test
  void detailsAreReplacedButAssetsAndPolicyStay() {
    DatasetEntry dataset = catalog.createDataset(newName());
    DatasetDetails created = dataset.getDatasetDetails();
    SegmentId segment = Protos.segmentId("layout");
    DatasetDetails byOldClient =
        update(
            id(dataset),
            DatasetDetails.newBuilder()
                .setBlueprintDataset(created.getBlueprintDataset())
                .setDefaultBlueprint(segment));
    assertThat(byOldClient)
        .isEqualTo(
            created.toBuilder()
                .setDefaultBlueprint(segment)
                .setDefaultBlueprintSegment(segment)
                .build());
    assertThat(update(id(dataset), DatasetDetails.newBuilder()))
        .isEqualTo(created.toBuilder().clearBlueprintDataset().build());

    catalog.delete(created.getAssetDataset());
    EntryId replacement = update(id(dataset), created.toBuilder()).getAssetDataset();
    assertThat(replacement).isNotEqualTo(created.getAssetDataset());
    assertThat(resolve(replacement).getOwnerName()).isEqualTo(dataset.getDetails().getName());
  }

  @Test
  void whatAChangeWroteIsReadBack() {
    DatasetEntry dataset = catalog.createDataset(newName());
    DatasetDetails written =
        update(
            id(dataset),
            dataset.getDatasetDetails().toBuilder()
                .setDefaultBlueprintSegment(Protos.segmentId("one"))
                .setDefaultSegmentTableBlueprintSegment(Protos.segmentId("other")));
    DatasetEntry stored = read(id(dataset));
    assertThat(stored.getDatasetDetails()).isEqualTo(written);
    assertThat(stored.getDetails().toBuilder().clearUpdatedAt().build())
        .isEqualTo(dataset.getDetails().toBuilder().clearUpdatedAt().build());
  }

  @Test
  void badDetailsAreRefused() {
    DatasetEntry dataset = catalog.createDataset(newName());
    Map<String, UnaryOperator<DatasetDetails.Builder>> faults =
        Map.of(
            "dataset blueprint dataset does not exist",
                d -> d.setBlueprintDataset(Protos.entryId(Tuid.next())),
            "dataset asset dataset does not exist",
                d -> d.setAssetDataset(Protos.entryId(Tuid.next())),
            "must be of kind", d -> d.setBlueprintDataset(id(dataset)),
            "requires a blueprint dataset",
                d -> d.clearBlueprintDataset().setDefaultBlueprintSegment(Protos.segmentId("x")),
            "NUL", d -> d.setDefaultBlueprintSegment(Protos.segmentId("a\0")));
    faults.forEach(
        (text, fault) ->
            assertFails(
                INVALID_ARGUMENT,
                text,
                () -> update(id(dataset), fault.apply(dataset.getDatasetDetails().toBuilder()))));
    assertThat(read(id(dataset))).isEqualTo(dataset);
  }

  @Test
  void aPolicyIsStoredInCanonicalForm() {
    DatasetEntry dataset = catalog.createDataset(newName());
    var call = ApplyDatasetPolicyCall.newBuilder().setId(id(dataset));
    var indexing = call.getPolicyBuilder().getChunkIndexingPolicyBuilder();
    indexing.getEntityPathsBuilder().getExplicitBuilder().addAllNames(List.of("b", "/a", "/b"));
    assertFails(
        INVALID_ARGUMENT,
        "timelines is missing",
        () -> catalog.stub.applyDatasetPolicy(call.build()));
    indexing.getTimelinesBuilder().setAll(Empty.getDefaultInstance());
    catalog.stub.applyDatasetPolicy(call.build());
    assertThat(
            read(id(dataset))
                .getDatasetDetails()
                .getPolicy()
                .getChunkIndexingPolicy()
                .getEntityPaths()
                .getExplicit()
                .getNamesList())
        .containsExactly("/a", "/b");
    assertThat(
            catalog
                .stub
                .applyDatasetPolicy(call.clearPolicy().build())
                .getDataset()
                .getDatasetDetails())
        .isEqualTo(dataset.getDatasetDetails());
  }

  private static Status.Code outcome(Runnable call) {
    try {
      call.run();
      return Status.Code.OK;
    } catch (StatusRuntimeException e) {
      return e.getStatus().getCode();
    }
  }

  private static EntryId id(DatasetEntry dataset) {
    return dataset.getDetails().getId();
  }

  private long storageId(EntryId id) {
    return Handles.storageId(resolve(id).getHandle());
  }

  private ResolvedEntry resolve(EntryId id) {
    return catalog.stub.resolveEntry(EntryRef.newBuilder().setId(id).build());
  }

  private DatasetEntry read(EntryId id) {
    return catalog.stub.readDatasetEntry(EntryRef.newBuilder().setId(id).build()).getDataset();
  }

  private EntryDetails rename(EntryId id, String name) {
    var update = EntryDetailsUpdate.newBuilder().setName(name);
    return catalog
        .stub
        .updateEntry(
            UpdateEntryRequest.newBuilder().setId(id).setEntryDetailsUpdate(update).build())
        .getEntryDetails();
  }

  private DatasetDetails update(EntryId id, DatasetDetails.Builder details) {
    return catalog
        .stub
        .updateDatasetEntry(
            UpdateDatasetEntryRequest.newBuilder().setId(id).setDatasetDetails(details).build())
        .getDataset()
        .getDatasetDetails();
  }
}
