package dev.reelhouse.tasks;

import com.google.protobuf.ByteString;
import com.google.protobuf.Parser;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Protos;
import io.grpc.Status;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Instant;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A task as it stands.
 *
 * @param errorCode of a failure; null if that was unexpected
 * @param storedResult null if no handler has ended the task, or an erasure has removed its result
 * @param running a replica holds its lease, or its children are under way
 * @param done how much of {@code total} is done, in units that the handler chose
 * @param total 0 if the task has not said
 */
public record TaskState(
    String id,
    long storageId,
    String kind,
    String subject,
    Task.Status status,
    @Nullable String message,
    @Nullable ErrorCode errorCode,
    @Nullable ByteString storedResult,
    boolean running,
    long done,
    long total,
    int attempts,
    @Nullable String leaseOwner,
    @Nullable Instant leaseUntil,
    @Nullable Instant createdAt,
    @Nullable Instant updatedAt) {

  /** Selects what {@link #read} needs from the table {@code %1$s}, which it calls {@code t}. */
  static final String SELECT =
      """
      SELECT t.id, t.dataset_id, t.kind, t.subject, t.status, t.message, t.error_code, t.result,
        t.status = 'pending' AND (t.forked OR coalesce(t.lease_until > now(), false)) AS running,
        coalesce(children.done, t.done) AS done, coalesce(children.total, t.total) AS total,
        t.attempts, t.lease_owner, t.lease_until, t.created_at, t.updated_at
      FROM %1$s t, LATERAL (
        SELECT sum(c.weight)::bigint AS total,
          floor(sum(CASE WHEN c.status <> 'pending' THEN c.weight
            WHEN c.forked THEN c.weight * (
              SELECT coalesce(sum(g.weight) FILTER (WHERE g.status <> 'pending') / sum(g.weight), 0)
              FROM %1$s g WHERE g.parent_id = c.id)
            ELSE c.weight::numeric * c.done / greatest(c.total, 1) END))::bigint AS done
        FROM %1$s c WHERE t.forked AND c.parent_id = t.id) children
      """;

  static TaskState read(ResultSet row) throws SQLException {
    Timestamp lease = row.getTimestamp("lease_until");
    String code = row.getString("error_code");
    byte[] result = row.getBytes("result");
    return new TaskState(
        row.getString("id"),
        row.getLong("dataset_id"),
        row.getString("kind"),
        row.getString("subject"),
        Task.Status.valueOf(row.getString("status").toUpperCase(Locale.ROOT)),
        row.getString("message"),
        code == null ? null : ErrorCode.valueOf(code),
        result == null ? null : ByteString.copyFrom(result),
        row.getBoolean("running"),
        row.getLong("done"),
        row.getLong("total"),
        row.getInt("attempts"),
        row.getString("lease_owner"),
        lease == null ? null : lease.toInstant(),
        row.getTimestamp("created_at").toInstant(),
        row.getTimestamp("updated_at").toInstant());
  }

  static ByteString bytes(ResultSet row, String column) throws SQLException {
    byte[] bytes = row.getBytes(column);
    return bytes == null ? ByteString.EMPTY : ByteString.copyFrom(bytes);
  }

  /** Clients would take silence about a task for its success. */
  static TaskState unknown(String id) {
    return new TaskState(
        id,
        0,
        "",
        "",
        Task.Status.FAILED,
        "There is no task " + id,
        ErrorCode.NOT_FOUND,
        null,
        false,
        0,
        0,
        0,
        null,
        null,
        null,
        null);
  }

  /** The result of a task that succeeded. Any other throws, as {@link #checkSucceeded} does. */
  public ByteString result() {
    checkSucceeded();
    // An empty result would read as a report that found nothing.
    if (storedResult == null) {
      throw new ReelhouseException(
          ErrorCode.CONFLICT,
          "Task " + id + " did its work, but an erasure has removed its result");
    }
    return storedResult;
  }

  public <M> M result(Parser<M> parser) {
    return Protos.parseStored(parser, result().toByteArray());
  }

  boolean exists() {
    return createdAt != null;
  }

  /** Throws what the task's handler threw, unless the task succeeded. */
  public void checkSucceeded() {
    if (status == Task.Status.SUCCESS) {
      return;
    }
    if (status == Task.Status.CANCELLED) {
      throw new ReelhouseException(ErrorCode.CANCELLED, "Task " + id + " was cancelled");
    }
    String text = Objects.toString(message, "Task " + id + " did not succeed");
    throw errorCode == null
        ? Status.INTERNAL.withDescription(text).asRuntimeException()
        : new ReelhouseException(errorCode, text);
  }
}
