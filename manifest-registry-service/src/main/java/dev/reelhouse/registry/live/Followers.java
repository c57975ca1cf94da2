package dev.reelhouse.registry.live;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.GetRrdManifestResponse;
import dev.reelhouse.proto.streams.FollowManifestCall;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.LiveParts;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.planning.ManifestEndpoints;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * Lets viewers follow live segments. A viewer shows each piece of a manifest as it comes, so its
 * call stays open. Other clients wait for the manifest's end, and must not be kept waiting.
 */
@Component
final class Followers {
  private static final Duration POLL = Duration.ofMillis(400);

  /** A viewer asks for events and for its first manifest at about the same time. */
  private static final int POLLS_FOR_A_VIEWER = 4;

  private static final Duration VIEWER_MEMORY = Duration.ofDays(30);
  private static final int MOST_VIEWERS = 10_000;

  private final JdbcClient jdbc;
  private final ManifestEndpoints manifests;
  private final StreamRows streams;
  private final LiveParts parts;
  private final Heads heads;

  Followers(
      JdbcClient jdbc,
      ManifestEndpoints manifests,
      StreamRows streams,
      LiveParts parts,
      Heads heads) {
    this.jdbc = jdbc;
    this.manifests = manifests;
    this.streams = streams;
    this.parts = parts;
    this.heads = heads;
  }

  /** It is kept in the database, since a viewer's connections may reach different replicas. */
  void noteViewer(String clientId) {
    jdbc.sql(
            "INSERT INTO registry.viewers VALUES (?, now()) ON CONFLICT (client_id) DO UPDATE SET seen_at = now()")
        .param(clientId)
        .update();
    jdbc.sql(
            """
            DELETE FROM registry.viewers WHERE client_id = ANY (ARRAY (
              SELECT client_id FROM registry.viewers WHERE seen_at <= greatest(
                now() - ? * interval '1 second',
                (SELECT seen_at FROM registry.viewers ORDER BY seen_at DESC OFFSET ? LIMIT 1))
              FOR UPDATE SKIP LOCKED))
            """)
        .params(VIEWER_MEMORY.toSeconds(), MOST_VIEWERS)
        .update();
  }

  void follow(FollowManifestCall call, Replies<GetRrdManifestResponse> replies) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    long storageId = dataset.storageId();
    String segmentId = call.getRequest().getSegmentId().getId();
    // It was read with the revision, so the manifest holds all that came up to it, and no more.
    long version = manifests.send(dataset, call.getRequest(), replies).head().lastLiveVersion();
    // A viewer, too, waits for the end of a blueprint's or an asset's manifest.
    if (version == 0
        || dataset.holds() != DatasetRef.Holds.RECORDINGS
        || !streams.isLive(storageId, segmentId)) {
      return;
    }
    Long number = begin(call.getClientId());
    boolean isLive = true;
    while (number != null
        && isLive
        && begunSince(call.getClientId(), number) < call.getMostAtOnce()) {
      pause();
      // Fails if the dataset has been deleted.
      var _ = heads.read(storageId);
      isLive = streams.isLive(storageId, segmentId);
      LiveParts.Arrivals arrivals = parts.arrivedAfter(storageId, segmentId, version);
      if (arrivals == null) {
        throw new ReelhouseException(
            ErrorCode.CONFLICT, "The viewer has lost track of the live segment: open it again");
      }
      if (!arrivals.parts().isEmpty()) {
        manifests.sendMore(dataset, new Segment(segmentId, arrivals.parts()), replies);
      }
      version = arrivals.version();
    }
  }

  /** Numbers one more segment that a viewer follows. Null if the client is no viewer. */
  private @Nullable Long begin(String clientId) {
    for (int polls = 0; ; polls++) {
      Optional<Long> number =
          jdbc.sql(
                  "UPDATE registry.viewers SET follows = follows + 1, seen_at = now() WHERE client_id = ? RETURNING follows")
              .param(clientId)
              .query(Long.class)
              .optional();
      if (number.isPresent() || polls == POLLS_FOR_A_VIEWER) {
        return number.orElse(null);
      }
      pause();
    }
  }

  private long begunSince(String clientId, long number) {
    return jdbc.sql("SELECT follows - ? FROM registry.viewers WHERE client_id = ?")
        .params(number, clientId)
        .query(Long.class)
        .optional()
        .orElse(0L);
  }

  private static void pause() {
    Uninterruptibles.sleepUninterruptibly(POLL);
    Rpcs.checkNotCancelled();
  }
}
