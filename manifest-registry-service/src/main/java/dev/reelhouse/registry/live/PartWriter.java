package dev.reelhouse.registry.live;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LiveParts;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.objects.StagedFile;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.rrd.EncodedChunk;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.SharedRrdWriter;
import dev.reelhouse.storage.ObjectStore;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/**
 * Stores the batches of all streams that arrive at about the same time in one file, with one pack
 * for their indexes and one commit for each dataset.
 */
@Component
final class PartWriter {
  private static final Logger LOG = LoggerFactory.getLogger(PartWriter.class);

  static final String FOLDER = "parts";

  /** Senders cut their batches at the same moments, so a short wait gathers nearly all. */
  private static final Duration LINGER = Duration.ofMillis(150);

  private static final int PARALLEL_UPLOADS = 2;

  /** What the streams of one file share. The writer's monitor guards it while it is open. */
  private final class Group {
    final StagedFile staged = objects.createUncached();
    final SharedRrdWriter file;
    final List<Member> members = new ArrayList<>();
    final CountDownLatch hurry = new CountDownLatch(1);

    Group() throws IOException {
      file = new SharedRrdWriter(staged);
    }
  }

  private record Member(
      PartCommits.Slice slice, IndexedStore store, CompletableFuture<Long> result) {}

  private final ManagedObjects objects;
  private final ObjectStore store;
  private final Packs packs;
  private final PartCommits commits;
  private final PartFiles files;
  private final Semaphore uploads = new Semaphore(PARALLEL_UPLOADS);
  private @Nullable Group open;

  PartWriter(
      ManagedObjects objects,
      ObjectStore store,
      Packs packs,
      PartCommits commits,
      PartFiles files) {
    this.files = files;
    this.objects = objects;
    this.store = store;
    this.packs = packs;
    this.commits = commits;
  }

  /**
   * Writes chunks to the open file. The result is that of {@link PartCommits#commit}.
   *
   * @param isUrgent stores the file without waiting for other streams
   */
  synchronized CompletableFuture<Long> add(
      PartCommits.Slice slice, List<EncodedChunk> chunks, boolean isUrgent) {
    try {
      Group group = open == null ? start() : open;
      StoreId id = ManagedLayers.storeId(slice.dataset(), slice.stream().segmentId());
      Member member = new Member(slice, group.file.add(id, chunks), new CompletableFuture<>());
      group.members.add(member);
      if (isUrgent) {
        group.hurry.countDown();
      }
      return member.result;
    } catch (IOException e) {
      ReelhouseException failure = ManagedObjects.stagingFailed(e);
      if (open != null) {
        fail(open.members, failure);
        open.members.clear();
        open = null;
      }
      throw failure;
    }
  }

  /** The file is stored on a thread of its own, so that no sender's leaving fails the others. */
  private Group start() throws IOException {
    Group group = new Group();
    open = group;
    Workers.pool().execute(() -> finish(group));
    return group;
  }

  private void finish(Group group) {
    var _ = Uninterruptibles.awaitUninterruptibly(group.hurry, LINGER);
    uploads.acquireUninterruptibly();
    synchronized (this) {
      if (open == group) {
        open = null;
      }
    }
    try {
      group.file.close();
      if (!group.members.isEmpty()) {
        List<List<PartCommits.Part>> byDataset = List.copyOf(upload(group));
        Workers.pool().execute(() -> commit(byDataset));
      }
    } catch (IOException e) {
      fail(group.members, ManagedObjects.stagingFailed(e));
    } catch (RuntimeException | Error e) {
      fail(group.members, e);
    } finally {
      uploads.release();
      group.staged.discard();
    }
  }

  /** Each dataset has a thread, so that one whose lock is held keeps no other waiting. */
  private void commit(List<List<PartCommits.Part>> byDataset) {
    AtomicBoolean isUsed = new AtomicBoolean();
    Workers.forEach(
        byDataset,
        byDataset.size(),
        parts -> {
          if (commits.commit(parts)) {
            isUsed.set(true);
          }
        });
    if (!isUsed.get()) {
      // Every part was refused, or had been stored before.
      Layer any = byDataset.getFirst().getFirst().layer();
      try {
        files.deleteUnreferenced(List.of(any.objectId(), any.span().packId()));
      } catch (RuntimeException e) {
        LOG.debug("An unused file of parts is left to upkeep", e);
      }
    }
  }

  /** Gives the parts of each dataset. */
  private Collection<List<PartCommits.Part>> upload(Group group) {
    ManagedObject object = ManagedObject.of(RandomIds.next(), FOLDER, "rrd");
    List<IndexedStore> stores = group.members.stream().map(Member::store).toList();
    IndexedFile file = IndexedFile.written(store, objects.put(object, group.staged), stores);
    Map<Long, List<PartCommits.Part>> byDataset = new HashMap<>();
    try (NewLayers layers = new NewLayers(packs)) {
      for (Member member : group.members) {
        String segmentId = member.slice.stream().segmentId();
        Layer layer = layers.add(file, member.store, segmentId, LiveParts.NAME, 0, object.id());
        byDataset
            .computeIfAbsent(member.slice.dataset().storageId(), _ -> new ArrayList<>())
            .add(new PartCommits.Part(member.slice, layer, member.result));
      }
      layers.finish();
    }
    return byDataset.values();
  }

  private static void fail(List<Member> members, Throwable cause) {
    members.forEach(member -> member.result.completeExceptionally(cause));
  }
}
