package dev.reelhouse.catalog.events;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.EntryCreatedEvent;
import dev.reelhouse.proto.cloud.EntryDeletedEvent;
import dev.reelhouse.proto.cloud.WatchEventsResponse;
import dev.reelhouse.service.Protos;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The newest events, numbered from 1 without gaps in the order of their commits. */
@Component
public final class EventLog {
  /** A watcher that falls further behind is told so, and its stream ends. */
  static final int KEPT_EVENTS = 100_000;

  /** An event, and the name by which a caller's scope covers it. */
  record Event(WatchEventsResponse message, String name) {}

  private final JdbcClient jdbc;

  EventLog(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  /** Call this last in the transaction, as it holds up other writers until the commit. */
  public void created(Tuid id, String name) {
    var created = EntryCreatedEvent.newBuilder().setId(Protos.entryId(id));
    append(WatchEventsResponse.newBuilder().setEntryCreated(created).build(), name);
  }

  /** Call this last in the transaction, as it holds up other writers until the commit. */
  public void deleted(Tuid id, String name) {
    var deleted = EntryDeletedEvent.newBuilder().setId(Protos.entryId(id));
    append(WatchEventsResponse.newBuilder().setEntryDeleted(deleted).build(), name);
  }

  private void append(WatchEventsResponse event, String name) {
    jdbc.sql(
            """
            WITH head AS (UPDATE catalog.event_head SET position = position + 1 RETURNING position),
            trimmed AS (DELETE FROM catalog.events WHERE position = (SELECT position FROM head) - ?)
            INSERT INTO catalog.events (position, event, name) SELECT position, ?, ? FROM head
            """)
        .params(KEPT_EVENTS, event.toByteArray(), name)
        .update();
  }

  /** The position of the newest event. */
  long head() {
    return jdbc.sql("SELECT position FROM catalog.event_head").query(Long.class).single();
  }

  /** Some of the events that directly follow {@code position}. */
  List<Event> after(long position) {
    return jdbc.sql(
            "SELECT position, event, name FROM catalog.events WHERE position > ? ORDER BY position LIMIT 250")
        .param(position)
        .query(
            (row, index) -> {
              if (row.getLong("position") != position + 1 + index) {
                throw new ReelhouseException(
                    ErrorCode.CONFLICT,
                    "This watcher fell over %d events behind; list the entries and watch again"
                        .formatted(KEPT_EVENTS));
              }
              return new Event(
                  Protos.parseStored(WatchEventsResponse.parser(), row.getBytes("event")),
                  row.getString("name"));
            })
        .list();
  }
}
