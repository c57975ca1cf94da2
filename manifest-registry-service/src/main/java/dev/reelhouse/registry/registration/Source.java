package dev.reelhouse.registry.registration;

import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.common.ApplicationId;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.StoredObject;
import org.jspecify.annotations.Nullable;

/**
 * One file to register, or a folder that is one source.
 *
 * @param request names this file alone, and its layer
 * @param listed how a listing showed it, if it was found under a prefix
 * @param convertible set if it is not RRD
 */
record Source(
    DataSource request,
    Location location,
    @Nullable StoredObject listed,
    @Nullable FoundSource convertible) {
  String url() {
    return request.getStorageUrl();
  }

  String layer() {
    return request.getLayer();
  }

  boolean isBrokenLink() {
    return listed != null && listed.isBrokenLink();
  }

  /** Whether this registers a store, which must be of the kind that the dataset holds. */
  boolean wants(StoreId store, DatasetRef dataset) {
    if (isBlueprint(store) != dataset.holdsBlueprints()) {
      return false;
    }
    StoreId named = request.getStoreId();
    return !request.hasStoreId()
        || (named.getRecordingId().equals(store.getRecordingId())
            && (!store.hasApplicationId()
                || !named.hasApplicationId()
                || Source.isSameApplication(named.getApplicationId(), store.getApplicationId())));
  }

  static boolean isBlueprint(StoreId store) {
    return store.getKind() == StoreKind.STORE_KIND_BLUEPRINT;
  }

  /** Clients replace the odd characters of an application id as they read it, and add a hash. */
  private static boolean isSameApplication(ApplicationId named, ApplicationId stored) {
    String cleaned = stored.getId().replaceAll("[^A-Za-z0-9 _\\-\\[\\]:]", "-");
    return named.equals(stored)
        || (!cleaned.equals(stored.getId())
            && named.getId().startsWith(cleaned.substring(0, Math.min(176, cleaned.length()))));
  }

  String segmentId(StoreId store) {
    return request.hasSegmentId() ? request.getSegmentId().getId() : store.getRecordingId();
  }

  /** Clients below level 2 take a chunk's recording id for its segment. */
  int protocolLevel(StoreId store) {
    return segmentId(store).equals(store.getRecordingId()) ? 0 : 2;
  }
}
