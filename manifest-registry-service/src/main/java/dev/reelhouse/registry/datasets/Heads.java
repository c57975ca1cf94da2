package dev.reelhouse.registry.datasets;

import com.google.common.primitives.Longs;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.DatasetState;
import dev.reelhouse.proto.registry.DatasetStates;
import dev.reelhouse.registry.sql.QueryPlans;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Clock;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The rows of datasets. Reading one checks its tombstone. */
@Component
public final class Heads {
  private static final String SELECT =
      """
      SELECT id, revision, oldest_revision, epoch, updated_at_nanos, required_protocol_level, frozen,
        dropped_at IS NOT NULL AS dropped, live_version, last_live_version
      FROM registry.datasets WHERE id = ?
      """;

  private final JdbcClient jdbc;
  private final Clock clock;

  Heads(JdbcClient jdbc, Clock clock) {
    this.jdbc = jdbc;
    this.clock = clock;
  }

  public Head read(long storageId) {
    return jdbc.sql(SELECT).param(storageId).query(Heads::toHead).optional().orElse(Head.EMPTY);
  }

  /** The datasets that have a row and no tombstone: this one, or with null all of them. */
  public List<Long> live(@Nullable Long storageId) {
    return jdbc.sql(
            "SELECT id FROM registry.datasets WHERE id = coalesce(?, id) AND dropped_at IS NULL")
        .param(storageId)
        .query((row, _) -> row.getLong("id"))
        .list();
  }

  /** Takes the row's lock until the transaction ends. A frozen dataset is refused. */
  public Head lockForWrite(long storageId) {
    Head head = lock(storageId);
    checkWritable(head);
    return head;
  }

  Head lock(long storageId) {
    QueryPlans.preferIndexes(jdbc);
    jdbc.sql("INSERT INTO registry.datasets (id) VALUES (?) ON CONFLICT DO NOTHING")
        .param(storageId)
        .update();
    return jdbc.sql(SELECT + "FOR NO KEY UPDATE").param(storageId).query(Heads::toHead).single();
  }

  public static void checkWritable(Head head) {
    if (head.frozen()) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION, "The dataset is frozen. Fork it to make changes");
    }
  }

  void advance(long storageId, Head head) {
    jdbc.sql(
            """
            UPDATE registry.datasets
            SET revision = ?, updated_at_nanos = ?, required_protocol_level = ? WHERE id = ?
            """)
        .params(head.revision(), head.updatedAtNanos(), head.requiredProtocolLevel(), storageId)
        .update();
  }

  void drop(long storageId) {
    jdbc.sql(
            """
            INSERT INTO registry.datasets AS d (id, dropped_at) VALUES (?, ?)
            ON CONFLICT (id) DO UPDATE SET dropped_at = coalesce(d.dropped_at, excluded.dropped_at)
            """)
        .params(storageId, Timestamp.from(clock.instant()))
        .update();
  }

  DatasetStates describe(List<Long> storageIds) {
    DatasetStates.Builder states = DatasetStates.newBuilder();
    jdbc.sql(
            """
            SELECT id, revision, updated_at_nanos, required_protocol_level
            FROM registry.datasets WHERE id = ANY (?) AND revision > 0
            """)
        .param(Longs.toArray(storageIds))
        .query(
            (ResultSet row) -> {
              states.putStates(
                  row.getLong("id"),
                  DatasetState.newBuilder()
                      .setRevision(row.getLong("revision"))
                      .setUpdatedAtNanos(row.getLong("updated_at_nanos"))
                      .setRequiredClientProtocolLevel(row.getInt("required_protocol_level"))
                      .build());
            });
    return states.build();
  }

  private static Head toHead(ResultSet row, int number) throws SQLException {
    if (row.getBoolean("dropped")) {
      throw ReelhouseException.notFound("The dataset has been deleted");
    }
    return new Head(
        row.getLong("id"),
        row.getLong("revision"),
        row.getLong("oldest_revision"),
        row.getLong("epoch"),
        row.getLong("updated_at_nanos"),
        row.getInt("required_protocol_level"),
        row.getBoolean("frozen"),
        row.getLong("live_version"),
        row.getLong("last_live_version"));
  }
}
