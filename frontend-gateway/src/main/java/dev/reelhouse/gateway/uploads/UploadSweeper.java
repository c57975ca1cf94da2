package dev.reelhouse.gateway.uploads;

import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Leftovers;
import dev.reelhouse.storage.Location;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Deletes what unfinished uploads leave in managed storage on a disk. Any number of replicas may
 * sweep at once. A bucket does this by its lifecycle rule.
 */
@Component
final class UploadSweeper {
  private static final Logger LOG = LoggerFactory.getLogger(UploadSweeper.class);

  /** Another replica may still be syncing a newer file. */
  private static final Duration TEMPORARY_FILE_AGE = Duration.ofMinutes(10);

  /** A session can no longer be completed a day after it began. */
  private static final Duration SESSION_AGE = UploadGrants.SESSION_LIFETIME.plusHours(1);

  private final Location managed;

  UploadSweeper(StorageSettings settings) {
    managed = settings.root();
  }

  @Scheduled(initialDelayString = "2s", fixedDelayString = "1h")
  void sweep() {
    if (managed instanceof Location.File(Path root)) {
      Path uploads = root.resolve("uploads");
      Path parts = root.resolve(UploadArea.PARTS_FOLDER);
      try {
        if (Files.isDirectory(uploads)) {
          Leftovers.deleteUnfinishedPuts(uploads, TEMPORARY_FILE_AGE);
        }
        if (Files.isDirectory(parts)) {
          Leftovers.delete(parts, SESSION_AGE);
        }
      } catch (IOException e) {
        LOG.warn("Cannot delete unfinished uploads: {}", e.toString());
      }
    }
  }
}
