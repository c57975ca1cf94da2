package dev.reelhouse.registry.collections;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.chroma.CollectionVersionInfo;
import dev.reelhouse.proto.chroma.ListCollectionVersionsRequest;
import dev.reelhouse.proto.chroma.OperationRecord;
import dev.reelhouse.proto.chroma.Vector;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.tasks.Tasks;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;

class VersionHistoryTest {
  private final TestRegistry registry = TestRegistry.first();
  private final CollectionStore collections = registry.bean(CollectionStore.class);
  private final WriteLog log = registry.bean(WriteLog.class);
  private final VersionHistory history = registry.bean(VersionHistory.class);
  private final JdbcClient jdbc = registry.bean(JdbcClient.class);

  @Test
  void expiresOldVersionsWithTheirLogButNotWhatAForkNeeds() {
    UUID id = create();
    addAndCompact(id, "a");
    StoredCollection fork =
        registry
            .bean(CollectionVersions.class)
            .fork(id, copy -> copy.setId(UUID.randomUUID().toString()).setName("f" + id));
    List.of("b", "c", "d").forEach(record -> addAndCompact(id, record));
    StoredCollection newest = collections.get(id);

    history.expire();
    assertThat(versions(id)).containsExactly(0L, 1L, 2L, 3L, 4L);
    backdateVersions(id);
    history.expire();
    assertThat(versions(id)).containsExactly(3L, 4L);
    assertThat(log.read(id, 0, 9)).extracting(WriteLog.Entry::firstOffset).containsExactly(4L);
    assertThat(count(newest)).isEqualTo(4);

    collections.delete(id);
    history.expire();
    assertThat(count(fork)).isEqualTo(1);
  }

  @Test
  void keepsWhatAPendingRewriteMayStartFrom() {
    UUID id = create();
    addAndCompact(id, "a");
    backdateVersions(id);
    Tasks tasks = registry.bean(Tasks.class);
    String task =
        tasks.submit(
            0,
            CollectionTasks.rewriteTask(CollectionTasks.REBUILD, collections.get(id))
                .after(Duration.ofDays(1)));
    jdbc.sql("UPDATE registry.tasks SET created_at = now() - interval '90 minutes' WHERE id = ?")
        .param(task)
        .update();
    List.of("b", "c", "d").forEach(record -> addAndCompact(id, record));
    backdateVersions(id);

    history.expire();
    assertThat(versions(id)).containsExactly(1L, 2L, 3L, 4L);
    tasks.cancelInAnyScope(List.of(task));
    history.expire();
    assertThat(versions(id)).containsExactly(3L, 4L);
  }

  @Test
  void workThatIsOvertakenEveryTimeEndsAsBusy() {
    CollectionVersions versions = registry.bean(CollectionVersions.class);
    assertThatThrownBy(
            () ->
                versions.retrying(
                    collections.get(create()),
                    base -> {
                      versions.commit(base, 0, versions.current(base));
                      return versions.commit(base, 0, versions.current(base));
                    }))
        .isInstanceOfSatisfying(
            ReelhouseException.class, e -> assertThat(e.code()).isEqualTo(ErrorCode.BUSY));
  }

  private UUID create() {
    UUID id = UUID.randomUUID();
    CollectionDetails.Builder details =
        CollectionDetails.newBuilder()
            .setId(id.toString())
            .setName("c" + id)
            .setOptions(CollectionEndpoints.DEFAULTS);
    details.getDatabaseBuilder().setTenant("default_tenant").setDatabase("default_database");
    collections.insert(details.build(), ByteString.EMPTY);
    return id;
  }

  private void backdateVersions(UUID id) {
    jdbc.sql(
            "UPDATE registry.collection_versions SET created_at = created_at - interval '1 hour' WHERE collection_id = ?")
        .param(id)
        .update();
  }

  private void addAndCompact(UUID id, String record) {
    Vector vector =
        Vector.newBuilder().setDimension(1).setVector(ByteString.copyFrom(new byte[4])).build();
    log.append(id, List.of(OperationRecord.newBuilder().setId(record).setVector(vector).build()));
    registry.bean(CollectionTasks.class).compact(collections.get(id));
  }

  private List<Long> versions(UUID id) {
    var request = ListCollectionVersionsRequest.newBuilder().setCollectionId(id.toString()).build();
    return history.list(request).getVersionsList().stream()
        .map(CollectionVersionInfo::getVersion)
        .toList();
  }

  private int count(StoredCollection collection) {
    try (var snapshot =
        registry.bean(OpenVersions.class).snapshot(collection, collection.settings())) {
      return snapshot.count(Filter.all());
    }
  }
}
