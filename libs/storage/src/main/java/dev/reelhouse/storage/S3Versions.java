package dev.reelhouse.storage;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ArrayListMultimap;
import com.google.common.collect.Iterables;
import com.google.common.collect.ListMultimap;
import dev.reelhouse.common.Workers;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.DeleteMarkerEntry;
import software.amazon.awssdk.services.s3.model.ObjectVersion;

/** The old versions that a versioned bucket keeps of deleted objects. */
final class S3Versions {
  private static final int KEYS_AT_A_TIME = 1000;
  private static final int PARALLEL_DELETES = 16;
  private static final Set<Integer> NOT_OFFERED = Set.of(403, 405, 501);

  private S3Versions() {}

  static boolean purgeDeleted(
      S3Client client, Location.S3 folder, Function<List<Location>, Set<Location>> spared) {
    Map<Location, String> markers = new LinkedHashMap<>();
    ListMultimap<Location, String> olderVersions = ArrayListMultimap.create();
    try {
      for (var page :
          client.listObjectVersionsPaginator(
              request ->
                  request.bucket(folder.bucket()).prefix(folder.folderKey()).encodingType("url"))) {
        for (ObjectVersion version : page.versions()) {
          if (!version.isLatest()) {
            olderVersions.put(new Location.S3(folder.bucket(), version.key()), version.versionId());
          }
        }
        for (DeleteMarkerEntry marker : page.deleteMarkers()) {
          Location object = new Location.S3(folder.bucket(), marker.key());
          if (marker.isLatest()) {
            markers.put(object, marker.versionId());
          } else {
            olderVersions.put(object, marker.versionId());
          }
        }
      }
    } catch (SdkException | UncheckedIOException e) {
      if (NOT_OFFERED.contains(S3Store.status(e))) {
        return false;
      }
      throw S3Store.failed("list the versions in", folder, e);
    }
    for (List<Location> deleted : Iterables.partition(markers.keySet(), KEYS_AT_A_TIME)) {
      Set<Location> kept = spared.apply(deleted);
      Workers.forEach(
          deleted.stream().filter(object -> !kept.contains(object)).toList(),
          PARALLEL_DELETES,
          object -> {
            // The marker goes last: without it, the newest old version would be the object again.
            olderVersions.get(object).forEach(version -> delete(client, object, version));
            delete(client, object, requireNonNull(markers.get(object)));
          });
    }
    return true;
  }

  private static void delete(S3Client client, Location object, String versionId) {
    Location.S3 at = (Location.S3) object;
    try {
      client.deleteObject(
          request -> request.bucket(at.bucket()).key(at.key()).versionId(versionId));
    } catch (SdkException e) {
      throw S3Store.failed("delete an old version of", at, e);
    }
  }
}
