package dev.reelhouse.registry.rows;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.rows.ReadChangesCall;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.RevisionRows;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.sql.ResultSet;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * A dataset's events: one for each layer that a revision removes or adds. Commits hold the
 * dataset's lock, so revisions become visible in order, and a reader can miss none.
 */
@Component
final class ChangeFeed {
  private static final int MAX_FOLLOWERS = 256;
  private static final int PAGE_EVENTS = 10_000;
  private static final int PAGE_REVISIONS = 200;
  private static final Duration POLL = Duration.ofMillis(200);

  private static final Schema SCHEMA =
      new Schema(
          List.of(
              Fields.required("event_id", Fields.INT64),
              Fields.required("generation", Fields.INT64),
              Fields.required("time", Fields.TIMESTAMP),
              Fields.required("author", Fields.UTF8),
              Fields.required("change", Fields.UTF8),
              Fields.required("kind", Fields.UTF8),
              Fields.required("rerun_segment_id", Fields.UTF8),
              Fields.required("layer", Fields.UTF8),
              Fields.required("chunks", Fields.INT64),
              Fields.required("stored_bytes", Fields.INT64)));

  private static final String EVENTS =
      """
      WITH page AS (
        SELECT * FROM registry.revisions
        WHERE dataset_id = :dataset AND last_event_id > :after AND revision > :oldest
          AND layers_added + layers_removed > 0
        ORDER BY last_event_id LIMIT :revisions)
      SELECT * FROM (
        SELECT r.last_event_id - e.later AS id, r.revision, r.created_at, r.author, r.change,
          e.kind, e.segment_id, e.name, e.chunks, e.chunk_bytes
        FROM page r, LATERAL (
          SELECT later + width_bucket(later::integer, r.erased_events) AS later,
            kind, segment_id, name, chunks, chunk_bytes
          FROM (%s) kept
          UNION ALL
          SELECT later + number - 1, 'erased', '', '', 0, 0
          FROM unnest(r.erased_events) WITH ORDINALITY AS erased (later, number)) e) events
      WHERE id > :after ORDER BY id LIMIT :events
      """
          .formatted(RevisionRows.EVENTS);

  private final JdbcClient jdbc;
  private final Heads heads;
  private final Semaphore followers = new Semaphore(MAX_FOLLOWERS);

  ChangeFeed(JdbcClient jdbc, Heads heads) {
    this.jdbc = jdbc;
    this.heads = heads;
  }

  void read(ReadChangesCall call, Replies<DataframePart> replies) {
    int permits = call.getFollow() ? 1 : 0;
    if (!followers.tryAcquire(permits)) {
      throw new ReelhouseException(
          ErrorCode.BUSY, "A replica serves at most " + MAX_FOLLOWERS + " followers of changes");
    }
    try {
      follow(DatasetRef.of(call.getEntry()).storageId(), call, replies);
    } finally {
      followers.release(permits);
    }
  }

  private void follow(long dataset, ReadChangesCall call, Replies<DataframePart> replies) {
    long after = start(dataset, call);
    replies.send(Dataframes.encode(new BatchBuilder(SCHEMA).build()));
    long drained = -1;
    while (true) {
      Head head = heads.read(dataset);
      if (head.revision() != drained) {
        Batch page = page(dataset, head, after);
        if (page.rows() == 0) {
          drained = head.revision();
        } else {
          replies.send(Dataframes.encode(page));
          after += page.rows();
        }
      } else if (call.getFollow()) {
        Uninterruptibles.sleepUninterruptibly(POLL);
        Rpcs.checkNotCancelled();
      } else {
        return;
      }
    }
  }

  private long start(long dataset, ReadChangesCall call) {
    Head head = heads.read(dataset);
    if (call.hasEventId()) {
      long last = lastEventOf(dataset, head.revision());
      if (call.getEventId() > last) {
        throw ReelhouseException.invalid("'after' is past the dataset's last event, " + last);
      }
      return call.getEventId();
    }
    long revision = call.hasRevision() ? call.getRevision() : head.oldestRevision();
    head.checkKeeps(revision);
    return lastEventOf(dataset, revision);
  }

  private long lastEventOf(long dataset, long revision) {
    return jdbc.sql(
            "SELECT last_event_id FROM registry.revisions WHERE dataset_id = ? AND revision = ?")
        .params(dataset, revision)
        .query(Long.class)
        .optional()
        .orElse(0L);
  }

  private Batch page(long dataset, Head head, long after) {
    if (after < lastEventOf(dataset, head.oldestRevision())) {
      throw expired(after);
    }
    BatchBuilder page = new BatchBuilder(SCHEMA);
    jdbc.sql(EVENTS)
        .param("dataset", dataset)
        .param("after", after)
        .param("oldest", head.oldestRevision())
        .param("revisions", PAGE_REVISIONS)
        .param("events", PAGE_EVENTS)
        .query(
            (ResultSet row) -> {
              if (row.getLong(1) != after + 1 + page.rows()) {
                throw expired(after);
              }
              for (int i = 0; i < SCHEMA.getFields().size(); i++) {
                switch (SCHEMA.getFields().get(i).getType()) {
                  case ArrowType.Utf8 _ -> page.column(i).addString(row.getString(i + 1));
                  case ArrowType.Timestamp _ ->
                      page.column(i).addLong(Nanos.of(row.getTimestamp(i + 1).toInstant()));
                  default -> page.column(i).addLong(row.getLong(i + 1));
                }
              }
            });
    return page.build();
  }

  private static ReelhouseException expired(long after) {
    return new ReelhouseException(
        ErrorCode.FAILED_PRECONDITION,
        "The events after %d are no longer kept. Read the dataset, and go on from its 'revision'"
            .formatted(after));
  }
}
