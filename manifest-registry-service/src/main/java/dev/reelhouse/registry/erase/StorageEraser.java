package dev.reelhouse.registry.erase;

import com.google.common.collect.Sets;
import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.proto.erase.ErasureItem;
import dev.reelhouse.registry.objects.AwaitedObjects;
import dev.reelhouse.registry.upkeep.ObjectPurge;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.springframework.stereotype.Component;

/** Deletes the files that an erasure has left unused, with their copies and their old versions. */
@Component
final class StorageEraser {
  private static final List<String> FOLDERS =
      List.of("uploads", "recordings", "parts", "packs", "derived", "indexes");

  /** How long a call that has stored an object gets to commit it, or to fail. */
  private static final Duration PATIENCE = Duration.ofSeconds(15);

  private static final Duration PAUSE = Duration.ofMillis(500);

  private final ObjectPurge objects;
  private final AwaitedObjects awaited;
  private final Replicas replicas;
  private final SourceRows sources;
  private final Storage storage;
  private final Location root;
  private final Clock clock;

  StorageEraser(
      ObjectPurge objects,
      AwaitedObjects awaited,
      Replicas replicas,
      SourceRows sources,
      Storage storage,
      StorageSettings settings,
      Clock clock) {
    this.objects = objects;
    this.awaited = awaited;
    this.replicas = replicas;
    this.sources = sources;
    this.storage = storage;
    this.root = settings.root();
    this.clock = clock;
  }

  /** Returns what it could not make sure of. */
  List<ErasureItem> erase(Set<Long> storageIds) {
    List<ErasureItem> remaining = new ArrayList<>();
    int spared = deleteUnused(storageIds);
    if (spared > 0) {
      remaining.add(
          item(
              "files",
              "",
              spared + " that other work has yet to commit. If it fails, upkeep deletes them"));
    }
    for (String folder : FOLDERS) {
      if (!storage.purgeDeleted(root.resolve(folder), sources::named)) {
        remaining.add(
            item(
                "versions",
                root.resolve(folder).toString(),
                "old versions, if the bucket keeps any: the server may not list them"));
      }
    }
    int silent = replicas.emptyCaches().silentReplicas();
    if (silent > 0) {
      remaining.add(
          item(
              "cache",
              "",
              silent + " replicas did not answer. Each empties its cache when it wakes"));
    }
    return remaining;
  }

  /** Nothing tells whose bytes an unreferenced object has, so all go that no commit waits for. */
  private int deleteUnused(Set<Long> storageIds) {
    awaited.settleOwn();
    Instant start = clock.instant();
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (true) {
      Set<Long> unused = objects.findUnused(storageIds, start);
      Set<Long> spared =
          Sets.intersection(unused, replicas.askForAwaitedObjects().awaitedObjects());
      objects.delete(Sets.difference(unused, spared));
      if (spared.isEmpty() || System.nanoTime() - deadline > 0) {
        return spared.size();
      }
      Uninterruptibles.sleepUninterruptibly(PAUSE);
      Rpcs.checkNotCancelled();
    }
  }

  private static ErasureItem item(String kind, String name, String detail) {
    return ErasureItem.newBuilder().setKind(kind).setName(name).setDetail(detail).build();
  }
}
