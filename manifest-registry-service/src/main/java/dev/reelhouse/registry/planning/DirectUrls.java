package dev.reelhouse.registry.planning;

import dev.reelhouse.proto.cloud.DirectUrlMode;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.DirectUrl;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredObject;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Decides which layers a client may read from the bucket itself. */
@Component
final class DirectUrls {
  /** Clients never ask for a fresh URL, so one must outlive a long query. */
  private static final Duration LIFETIME = Duration.ofHours(12);

  /** With less time left on temporary credentials, chunks go through the server instead. */
  private static final Duration MIN_LIFETIME = Duration.ofMinutes(30);

  record Grant(String url, long expiresAtSeconds) {}

  private final Storage storage;
  private final Clock clock;
  private final boolean enabled;

  DirectUrls(Storage storage, StorageSettings settings, Clock clock) {
    this.storage = storage;
    this.clock = clock;
    enabled = settings.directUrls();
  }

  /** None for a file that may still grow, or whose other stores the URL would give away. */
  @Nullable Grant grant(Layer layer, DirectUrlMode mode) {
    RegisteredFile file = layer.file();
    if (!enabled
        || mode == DirectUrlMode.DIRECT_URL_MODE_OMIT
        || file.unfinished()
        || file.isShared()) {
      return null;
    }
    StoredObject object = new LayerFile(file).object();
    if (object.location().isLocal()) {
      return null;
    }
    DirectUrl direct =
        storage.directUrl(object, LIFETIME, mode != DirectUrlMode.DIRECT_URL_MODE_UNSIGNED);
    return grant(direct, clock.instant());
  }

  static @Nullable Grant grant(DirectUrl direct, Instant now) {
    return direct.lifetime().compareTo(MIN_LIFETIME) < 0
        ? null
        : new Grant(direct.url().toString(), now.plus(direct.lifetime()).getEpochSecond());
  }
}
