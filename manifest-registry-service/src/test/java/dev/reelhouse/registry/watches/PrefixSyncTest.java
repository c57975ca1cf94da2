package dev.reelhouse.registry.watches;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.WatchToken;
import dev.reelhouse.proto.versions.TopicPatterns;
import dev.reelhouse.proto.versions.WatchStatus;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Scope;
import dev.reelhouse.storage.Location;
import dev.reelhouse.testing.TestS3;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.time.Instant;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.simple.JdbcClient;

/** Looks at a folder by hand, at chosen times. */
class PrefixSyncTest {
  private final TestRegistry registry = TestRegistry.first();
  private final WatchRows rows = registry.bean(WatchRows.class);
  private final DatasetRef dataset = DatasetRef.of(TestRegistry.newDataset());
  private final Path folder = TestRegistry.ALLOWED.resolve(UUID.randomUUID().toString());
  private Instant now = Instant.now();

  @Test
  void aFileWithoutAFooterWaitsUntilItStopsGrowing() throws IOException {
    Watch watch = watch(false);
    byte[] whole = Files.readAllBytes(TestRecordings.write("a", 1L, 1, 2, 3));
    Files.write(folder.resolve("a.rrd"), Arrays.copyOf(whole, whole.length - 200));
    assertThat(look(watch, 0).getWaiting()).isOne();
    Files.write(folder.resolve("a.rrd"), Arrays.copyOf(whole, whole.length - 100));
    assertThat(look(watch, 40).getWaiting()).isOne();
    assertThat(look(watch, 20).getWaiting()).isOne();
    assertThat(look(watch, 20).getRegistered()).isOne();

    Files.write(folder.resolve("a.rrd"), whole);
    assertThat(look(watch, 1).getProblemsList()).isEmpty();
    assertThat(snapshot().revision()).isEqualTo(2);
  }

  @Test
  void aBadFileIsListedAndTriedAgainOnlyOnceItChanges() throws IOException {
    Watch watch = watch(false);
    put("a.rrd", "a");
    look(watch, 0);
    put("copy.rrd", "a");
    Files.writeString(folder.resolve("bad.rrd"), "This is no recording, whatever its name says.");
    look(watch, 1);
    WatchStatus status = look(watch, 60);
    assertThat(status.getFailed()).isEqualTo(2);
    assertThat(status.getProblems(0).getCause()).contains("bad.rrd");
    assertThat(status.getProblems(1).getCause()).contains("duplicate", "a.rrd", "copy.rrd");

    long tasks = tasks();
    look(watch, 60);
    assertThat(tasks()).isEqualTo(tasks);

    put("bad.rrd", "b");
    assertThat(look(watch, 1).getFailed()).isOne();
    assertThat(snapshot().segments()).containsOnlyKeys("a", "b");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRenamedFileIsFollowedAndADeletedOneIsPrunedOnlyIfAsked(boolean prune) throws IOException {
    Watch watch = watch(prune);
    put("a.rrd", "a");
    put("b.rrd", "b");
    look(watch, 0);
    Files.move(folder.resolve("a.rrd"), folder.resolve("renamed.rrd"));
    Files.delete(folder.resolve("b.rrd"));

    assertThat(look(watch, 1).getMissing()).isEqualTo(prune ? 0 : 1);
    assertThat(snapshot().segments()).containsOnlyKeys(prune ? List.of("a") : List.of("a", "b"));
    assertThat(snapshot().layer("a", Layer.BASE).file().url()).endsWith("renamed.rrd");
  }

  @Test
  void filesThatGoAllAtOnceStayUntilTheyReturnOrThatIsConfirmed() throws IOException {
    Watch watch = watch(true);
    for (String id : List.of("a", "b", "c")) {
      put(id + ".rrd", id);
    }
    look(watch, 0);
    Path away = Files.move(folder, folder.resolveSibling(UUID.randomUUID().toString()));
    Files.createDirectory(folder);
    assertThat(look(watch, 1).getHeld()).isEqualTo(3);

    // Neither new files nor adding the watch again make the loss a small one.
    for (String id : List.of("d", "e", "f", "g")) {
      put(id + ".rrd", id);
    }
    look(watch, 1);
    watch(watch.prefix(), true, null);
    Files.delete(folder.resolve("g.rrd"));
    Files.move(away.resolve("a.rrd"), folder.resolve("a.rrd"));
    assertThat(look(watch, 1).getHeld()).isEqualTo(2);
    assertThat(snapshot().segments()).containsOnlyKeys("a", "b", "c", "d", "e", "f");

    // A confirmation covers the files that were held then, if they are still gone.
    assertThat(rows.confirmPrune(dataset.storageId(), watch.prefix())).contains(watch.id());
    Files.move(away.resolve("b.rrd"), folder.resolve("b.rrd"));
    for (String id : List.of("d", "e", "f")) {
      Files.delete(folder.resolve(id + ".rrd"));
    }
    assertThat(look(watch, 1).getHeld()).isEqualTo(3);
    assertThat(snapshot().segments()).containsOnlyKeys("a", "b", "d", "e", "f");
  }

  @Test
  void aFileThatCannotBeReadIsTriedLessAndLessOften() {
    var seen =
        new WatchedFile(
            "s3://b/a.rrd", 1, "tag", now.toEpochMilli(), WatchedFile.State.WAITING, null, null, 0);
    for (var limit :
        Map.of(ErrorCode.FAILED_PRECONDITION, 2, ErrorCode.STORAGE_FAILURE, 12).entrySet()) {
      WatchedFile file = seen;
      int reads = 0;
      for (int seconds = 0; seconds < 7200; seconds += 5) {
        if (file.isDue(now.plusSeconds(seconds))) {
          reads++;
          file =
              file.failed(new ReelhouseException(limit.getKey(), "No"), now.plusSeconds(seconds));
        }
      }
      assertThat(reads).isEqualTo(limit.getValue());
    }
  }

  @Test
  void aBrokenLinkIsListedUntilItIsMended() throws IOException {
    Watch watch = watch(false);
    Path target = TestRegistry.ALLOWED.resolve(UUID.randomUUID() + ".rrd");
    Files.createSymbolicLink(folder.resolve("a.rrd"), target);
    put("b.rrd", "b");

    WatchStatus status = look(watch, 0);
    assertThat(List.of(status.getRegistered(), status.getFailed())).containsExactly(1, 1);
    assertThat(status.getProblems(0).getCause()).contains("leads nowhere", "a.rrd");

    Files.move(TestRecordings.write("a", 1L, 1), target);
    assertThat(look(watch, 1).getRegistered()).isEqualTo(2);
  }

  @Test
  void aBucketPrefixIsFollowedThroughNewChangedBadAndDeletedObjects() throws IOException {
    TestS3 s3 = TestS3.get();
    Watch watch = watch(s3.newPrefix(), true, null);
    String key = ((Location.S3) Location.parse(watch.prefix())).key();
    s3.upload(key + "a #1 é.rrd", Files.readAllBytes(TestRecordings.write("a", 1L, 1)));
    s3.upload(key + "deep/b.rrd", Files.readAllBytes(TestRecordings.write("b", 1L, 1)));
    s3.upload(key + "bad.rrd", new byte[100]);

    assertThat(look(watch, 0).getRegistered()).isEqualTo(2);
    assertThat(look(watch, 60).getProblems(0).getCause()).contains("bad.rrd");
    assertThat(snapshot().revision()).isOne();

    s3.upload(key + "a #1 é.rrd", Files.readAllBytes(TestRecordings.write("a", 2L, 1, 2)));
    s3.client().deleteObject(request -> request.bucket(TestS3.BUCKET).key(key + "deep/b.rrd"));
    look(watch, 1);
    assertThat(snapshot().segments()).containsOnlyKeys("a");
    assertThat(snapshot().layer("a", Layer.BASE).chunks()).isEqualTo(3);
  }

  @Test
  void aWatchPausesWhenItsTokenExpiresAndGoesOnFromThereWithANewOne() throws IOException {
    Watch watch = watch(false);
    put("a.rrd", "a");
    look(watch, 0);
    registry
        .bean(Commits.class)
        .commit(
            dataset, "unregister", draft -> draft.remove(draft.snapshot().layer("a", Layer.BASE)));
    Instant due = now.plus(Duration.ofDays(2));

    watch(watch.prefix(), false, Instant.EPOCH);
    assertThat(rows.findUnpaused(watch.id(), due)).isEmpty();
    assertThat(rows.list(dataset.storageId()).getWatches(0).getError())
        .contains("Paused", "expired at 1970");

    watch(watch.prefix(), false, due.plusSeconds(1));
    assertThat(rows.findUnpaused(watch.id(), due)).isPresent();
    assertThat(rows.findUnpaused(watch.id(), due.plusSeconds(1))).isEmpty();
    put("b.rrd", "b");
    assertThat(look(watch, 1).getError()).isEmpty();
    assertThat(snapshot().segments()).containsOnlyKeys("b");

    WatchToken token =
        WatchToken.newBuilder()
            .setWatchId(watch.id())
            .setScope(Scope.ALL.encode())
            .setRefusal("is retired")
            .build();
    rows.setRefusal(token);
    assertThat(rows.findUnpaused(watch.id(), due)).isEmpty();
  }

  private Watch watch(boolean prune) throws IOException {
    return watch(Files.createDirectory(folder).toUri().toString(), prune, null);
  }

  private Watch watch(String prefix, boolean prune, Instant expires) {
    Watch watch =
        new Watch(
            RandomIds.next(),
            dataset,
            prefix,
            Layer.BASE,
            prune,
            TopicPatterns.getDefaultInstance(),
            Caller.current());
    // Without its task, the server leaves it alone.
    rows.put(watch, expires, "", "", _ -> {});
    return watch;
  }

  private WatchStatus look(Watch watch, int secondsLater) {
    now = now.plusSeconds(secondsLater);
    registry.bean(PrefixSync.class).run(watch, now, () -> {});
    return rows.list(dataset.storageId()).getWatches(0);
  }

  private void put(String name, String segmentId) throws IOException {
    Files.move(
        TestRecordings.write(segmentId, 1L, 1),
        folder.resolve(name),
        StandardCopyOption.REPLACE_EXISTING);
  }

  private Snapshot snapshot() {
    return registry.bean(Snapshots.class).current(dataset);
  }

  private long tasks() {
    return registry
        .bean(JdbcClient.class)
        .sql("SELECT count(*) FROM registry.tasks WHERE dataset_id = ?")
        .param(dataset.storageId())
        .query(Long.class)
        .single();
  }
}
