package dev.reelhouse.service;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.Location;
import java.io.File;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.util.unit.DataSize;

/**
 * Watches the disks of the data folder and of local managed storage. Writes stop while one is
 * nearly full, which leaves PostgreSQL the room that it needs to serve reads and deletions.
 */
public final class DiskSpace implements HealthIndicator {
  private static final Logger LOG = LoggerFactory.getLogger(DiskSpace.class);

  private final List<Path> folders = new ArrayList<>();
  private final DataSize minFree;
  private volatile boolean full;

  DiskSpace(StorageSettings settings) {
    minFree = settings.minFreeDisk();
    if (settings.dataDir() != null) {
      folders.add(settings.dataDir());
    }
    if (settings.root() instanceof Location.File(Path root)) {
      folders.add(root);
    }
    measure();
  }

  /** Throws while a disk is nearly full. It does not touch the disk, so it never blocks. */
  public void checkRoomToWrite() {
    if (full) {
      throw new ReelhouseException(
          ErrorCode.BUSY,
          "The server's disk is full, so it takes no writes until %d MiB are free"
              .formatted(minFree.toMegabytes()));
    }
  }

  @Override
  public Health health() {
    return (full ? Health.down() : Health.up()).build();
  }

  @Scheduled(fixedDelayString = "250ms")
  void measure() {
    List<Path> crowded = folders.stream().filter(this::isNearlyFull).toList();
    if (!full && !crowded.isEmpty()) {
      LOG.warn("The disk of {} is full. Writes are refused until it has room", crowded.getFirst());
    } else if (full && crowded.isEmpty()) {
      LOG.info("The disk has room again");
    }
    full = !crowded.isEmpty();
  }

  private boolean isNearlyFull(Path folder) {
    File file = folder.toFile();
    // A folder that is not made yet has a total of 0, as have some network file systems.
    return file.getUsableSpace() < minFree.toBytes() && file.getTotalSpace() > 0;
  }
}
