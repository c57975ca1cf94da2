package dev.reelhouse.registry.objects;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Storage;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/** Refuses to start on managed storage in which one write could replace another's object. */
@Component
final class ConditionalWriteCheck {
  ConditionalWriteCheck(Storage storage, StorageSettings settings) {
    try {
      if (storage.honoursConditionalWrites(settings.root())) {
        return;
      }
    } catch (ReelhouseException e) {
      // An outage must not keep the server from starting. Readiness reports it.
      LoggerFactory.getLogger(ConditionalWriteCheck.class)
          .warn("Cannot check managed storage: {}", e.getMessage());
      return;
    }
    throw new ReelhouseException(
        ErrorCode.FAILED_PRECONDITION,
        "The store ignores If-None-Match on writes, so it can hold sources but not managed storage: "
            + settings.root());
  }
}
