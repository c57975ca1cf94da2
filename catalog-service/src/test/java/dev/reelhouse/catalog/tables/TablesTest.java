package dev.reelhouse.catalog.tables;

import static dev.reelhouse.catalog.TestCatalog.assertFails;
import static dev.reelhouse.catalog.tables.TestTable.SCHEMA;
import static dev.reelhouse.catalog.tables.TestTable.keys;
import static dev.reelhouse.proto.cloud.TableInsertMode.TABLE_INSERT_MODE_APPEND;
import static io.grpc.Status.Code.ALREADY_EXISTS;
import static io.grpc.Status.Code.INVALID_ARGUMENT;
import static io.grpc.Status.Code.NOT_FOUND;
import static io.grpc.Status.Code.PERMISSION_DENIED;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.catalog.TestCatalog;
import dev.reelhouse.catalog.entries.EntryFinder;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.catalog.MaintainTablesCall;
import dev.reelhouse.proto.cloud.DatasetEntry;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.ReadTableEntryRequest;
import dev.reelhouse.proto.cloud.TableDetails;
import dev.reelhouse.proto.cloud.UpdateTableEntryRequest;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.versions.MaintainRequest;
import dev.reelhouse.service.Protos;
import dev.reelhouse.storage.Location;
import dev.reelhouse.testing.TestS3;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class TablesTest {
  private static final String EVERY_KIND = "dev.reelhouse.catalog.tables.TestTable#ofEveryKind";

  private final TestCatalog catalog = TestCatalog.onDisk();

  @AfterEach
  void resetClocks() {
    catalog.clockOffset = Duration.ZERO;
    TestCatalog.onS3().clockOffset = Duration.ZERO;
  }

  @Test
  void theEntriesTableListsHiddenDatasetsToo() {
    DatasetEntry dataset = catalog.createDataset(TestCatalog.newName());
    EntryId id = catalog.find(EntryFilter.newBuilder().setName("__entries")).getFirst().getId();
    TestTable entries =
        new TestTable(
            catalog,
            catalog
                .stub
                .readTableEntry(ReadTableEntryRequest.newBuilder().setId(id).build())
                .getTable());
    assertThat(entries.entry().getProviderDetails().getTypeUrl())
        .isEqualTo("/rerun.cloud.v1alpha1.SystemTable");
    Tuid datasetId = EntryFinder.id(dataset.getDetails().getId());
    long created = Protos.nanos(dataset.getDetails().getCreatedAt());
    assertThat(entries.rows())
        .contains(
            List.of(
                ByteBuffer.wrap(datasetId.toBytes()),
                dataset.getDetails().getName(),
                1L,
                created,
                created))
        .anyMatch(row -> row.get(1).equals("__as_" + datasetId))
        .anyMatch(row -> row.get(1).equals("__entries"));
    assertThat(entries.batches().getFirst().schema()).isEqualTo(entries.schema());
    assertFails(
        INVALID_ARGUMENT,
        "cannot be written",
        () -> entries.write(TABLE_INSERT_MODE_APPEND, keys(1)));
  }

  @Test
  void aTableAlwaysHasABlueprintDataset() {
    TestTable table = TestTable.managed(catalog, SCHEMA);
    EntryId first = table.entry().getTableDetails().getBlueprintDataset();
    var update = UpdateTableEntryRequest.newBuilder().setId(table.id());
    update.getTableDetailsBuilder().setDefaultBlueprintSegment(Protos.segmentId("layout"));
    assertThat(catalog.stub.updateTableEntry(update.build()).getTable().getTableDetails())
        .isEqualTo(update.getTableDetails().toBuilder().setBlueprintDataset(first).build());
    catalog.delete(first);
    TableDetails details =
        catalog.stub.updateTableEntry(update.build()).getTable().getTableDetails();
    assertThat(details.getBlueprintDataset().hasId()).isTrue();
    assertThat(details.getBlueprintDataset()).isNotEqualTo(first);
  }

  @Test
  void aFailedCreationLeavesTheNameFreeAndTheRowsThere() {
    String url = TestTable.newLocalUrl();
    TestTable.at(catalog, url, SCHEMA).write(TABLE_INSERT_MODE_APPEND, keys(1));
    var again = TestTable.creation(SCHEMA).setProviderDetails(TestTable.provider(url));
    assertFails(ALREADY_EXISTS, url, () -> catalog.stub.createTableEntry(again.build()));
    catalog.stub.createTableEntry(again.clearProviderDetails().build());
    assertFails(
        ALREADY_EXISTS, again.getName(), () -> catalog.stub.createTableEntry(again.build()));
    assertThat(TestTable.register(catalog, url + "/").firstColumn()).containsExactly(1L);
  }

  @Test
  void foreignTablesStayWithinTheAllowedRoots(@TempDir Path outside) throws IOException {
    assertFails(
        PERMISSION_DENIED,
        "--allow",
        () -> TestTable.at(catalog, outside.toUri().toString(), SCHEMA));
    assertFails(
        PERMISSION_DENIED,
        "--allow",
        () -> TestTable.register(catalog, outside.toUri().toString()));
    assertFails(
        INVALID_ARGUMENT, "not found", () -> TestTable.register(catalog, TestTable.newLocalUrl()));
    assertFails(
        INVALID_ARGUMENT,
        "S3 key",
        () -> TestTable.at(catalog, TestS3.get().newPrefix() + "a b", SCHEMA));
    String managed = TestTable.managed(catalog, SCHEMA).stored().location().toString();
    assertFails(ALREADY_EXISTS, "managed table", () -> TestTable.register(catalog, managed));

    TestTable table = TestTable.at(catalog, TestTable.newLocalUrl(), SCHEMA);
    table.write(TABLE_INSERT_MODE_APPEND, keys(1));
    Path data = ((Location.File) table.stored().location()).path().resolve("data");
    org.springframework.util.FileSystemUtils.deleteRecursively(data);
    Files.createSymbolicLink(data, outside);
    assertFails(PERMISSION_DENIED, "--allow", table::rows);
    assertFails(PERMISSION_DENIED, "--allow", () -> table.write(TABLE_INSERT_MODE_APPEND, keys(2)));
    assertThat(outside).isEmptyDirectory();
  }

  @ParameterizedTest
  @MethodSource(EVERY_KIND)
  void onlyAManagedTablesFilesAreRemovedAndOnlyLater(TestTable table) {
    table.write(TABLE_INSERT_MODE_APPEND, keys(1));
    TestTable survivor = TestTable.managed(table.catalog(), SCHEMA);
    StoredTable stored = table.stored();
    TableMaintenance maintenance = table.catalog().bean(TableMaintenance.class);
    table.catalog().delete(table.id());
    assertFails(NOT_FOUND, "no table", table::rows);
    maintenance.removeUnlisted();
    assertThat(hasFiles(stored.location())).isTrue();

    table.catalog().clockOffset = Duration.ofDays(8);
    maintenance.removeUnlisted();
    assertThat(hasFiles(stored.location())).isEqualTo(!stored.isManaged());
    assertThat(survivor.rows()).isEmpty();
  }

  @ParameterizedTest
  @MethodSource(EVERY_KIND)
  void maintenanceKeepsTheRowsAndTheVersionsThatScansMayNeed(TestTable table) {
    LongStream.of(1, 2, 3).forEach(key -> table.write(TABLE_INSERT_MODE_APPEND, keys(key)));
    var call =
        MaintainTablesCall.newBuilder()
            .setTableId(table.id())
            .setRequest(
                MaintainRequest.newBuilder()
                    .setCompact(true)
                    .setCleanupBefore(Protos.timestamp(Long.MAX_VALUE)))
            .build();
    String soon =
        String.join("\n", table.catalog().stub.maintainTables(call).getReport().getLinesList());
    table.catalog().clockOffset = Duration.ofHours(2);
    String later =
        String.join("\n", table.catalog().stub.maintainTables(call).getReport().getLinesList());
    if (table.stored().isManaged()) {
      assertThat(soon).contains("compacted 3 fragments into 1", "removed 0 old versions");
      assertThat(later).containsPattern("removed [4-9] old versions");
    } else {
      assertThat(soon + later).isEmpty();
    }
    table.write(TABLE_INSERT_MODE_APPEND, keys(4));
    assertThat(table.firstColumn()).containsExactly(1L, 2L, 3L, 4L);
  }

  private boolean hasFiles(Location table) {
    if (table instanceof Location.File(Path folder)) {
      return Files.exists(folder);
    }
    Location.S3 prefix = (Location.S3) table;
    return TestS3.get()
        .client()
        .listObjectsV2(list -> list.bucket(prefix.bucket()).prefix(prefix.key() + "/"))
        .contents()
        .stream()
        .anyMatch(object -> !object.key().endsWith("/"));
  }
}
