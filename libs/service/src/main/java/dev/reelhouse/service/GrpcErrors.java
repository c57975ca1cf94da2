package dev.reelhouse.service;

import com.google.common.base.Throwables;
import com.google.common.collect.Iterables;
import com.google.protobuf.Any;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.Error;
import dev.reelhouse.storage.AccessDenied;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.transaction.TransactionException;

/** The one place where an exception becomes a gRPC status. */
public final class GrpcErrors {
  private static final Logger LOG = LoggerFactory.getLogger(GrpcErrors.class);

  /** A status travels in headers, percent-encoded and twice, and clients allow 8 KiB of those. */
  private static final int MAX_MESSAGE_CHARS = 1000;

  static final String LOCK_HELD = "Another writer has held a lock for too long; try again";

  // PostgreSQL's codes, from the appendix "PostgreSQL Error Codes" of its manual.
  private static final String LOCK_NOT_AVAILABLE = "55P03";
  private static final String QUERY_CANCELED = "57014";
  private static final String DISK_FULL = "53100";

  private GrpcErrors() {}

  /** Passes on another service's status, maps ours, and logs anything else. */
  public static StatusRuntimeException toStatus(Throwable failure) {
    return switch (failure) {
      case StatusRuntimeException status -> status;
      case ReelhouseException known when known.getCause() instanceof AccessDenied ->
          toStatus(ErrorCode.FAILED_PRECONDITION, known.getMessage());
      case ReelhouseException known -> toStatus(known.code(), known.getMessage());
      default -> toStatusByCause(failure);
    };
  }

  private static StatusRuntimeException toStatusByCause(Throwable failure) {
    List<Throwable> causes = Throwables.getCausalChain(failure);
    SQLException sql = Iterables.getFirst(Iterables.filter(causes, SQLException.class), null);
    String state = sql == null ? null : sql.getSQLState();
    if (LOCK_NOT_AVAILABLE.equals(state)) {
      return toStatus(ErrorCode.BUSY, LOCK_HELD);
    }
    if (QUERY_CANCELED.equals(state)) {
      return toStatus(
          ErrorCode.DEADLINE_EXCEEDED, logged("A database statement took too long", failure));
    }
    if (DISK_FULL.equals(state) || causes.stream().anyMatch(GrpcErrors::isFullDisk)) {
      return toStatus(ErrorCode.BUSY, logged("The server's disk is full", failure));
    }
    if (sql != null
        || failure instanceof DataAccessException
        || failure instanceof TransactionException) {
      return toStatus(ErrorCode.DATABASE_FAILURE, logged("The metadata database failed", failure));
    }
    return Status.INTERNAL
        .withDescription(logged("Unexpected failure", "Internal error", failure))
        .asRuntimeException();
  }

  private static boolean isFullDisk(Throwable cause) {
    return cause instanceof IOException
        && Objects.toString(cause.getMessage()).contains("No space left on device");
  }

  private static String logged(String what, Throwable failure) {
    return logged(what, what, failure);
  }

  /** Logs the failure under a trace id, and returns the message that gives the caller that id. */
  private static String logged(String forLog, String forCaller, Throwable failure) {
    String trace = Caller.current().traceIdOrNew();
    LOG.error("{} (trace {})", forLog, trace, failure);
    return forCaller + "; the server's log has the cause under trace " + trace;
  }

  private static StatusRuntimeException toStatus(ErrorCode code, String fullMessage) {
    String message =
        fullMessage.length() > MAX_MESSAGE_CHARS
            ? fullMessage.substring(0, MAX_MESSAGE_CHARS) + "..."
            : fullMessage;
    Status status = Status.fromCode(statusCode(code)).withDescription(message);
    var detail =
        switch (code) {
          case STORAGE_FAILURE, SOURCE_CHANGED ->
              dev.reelhouse.proto.cloud.ErrorCode.ERROR_CODE_OBJECT_STORE_ERROR;
          case DATABASE_FAILURE, COMMIT_OUTCOME_UNKNOWN ->
              dev.reelhouse.proto.cloud.ErrorCode.ERROR_CODE_METADATA_DB_ERROR;
          case DAMAGED_DATA -> dev.reelhouse.proto.cloud.ErrorCode.ERROR_CODE_CODEC_ERROR;
          default -> null;
        };
    if (detail == null) {
      return status.asRuntimeException();
    }
    Error error =
        Error.newBuilder()
            .setCode(detail)
            .setId(Caller.current().traceId())
            .setMessage(message)
            .build();
    return StatusProto.toStatusRuntimeException(
        com.google.rpc.Status.newBuilder()
            .setCode(status.getCode().value())
            .setMessage(message)
            .addDetails(Any.pack(error, ""))
            .build());
  }

  private static Status.Code statusCode(ErrorCode code) {
    return switch (code) {
      case INVALID_ARGUMENT, DAMAGED_DATA, LIMIT_EXCEEDED -> Status.Code.INVALID_ARGUMENT;
      case NOT_FOUND -> Status.Code.NOT_FOUND;
      case ALREADY_EXISTS -> Status.Code.ALREADY_EXISTS;
      case UNAUTHENTICATED -> Status.Code.UNAUTHENTICATED;
      case PERMISSION_DENIED -> Status.Code.PERMISSION_DENIED;
      case FAILED_PRECONDITION, SOURCE_CHANGED -> Status.Code.FAILED_PRECONDITION;
      case BUSY -> Status.Code.RESOURCE_EXHAUSTED;
      case CONFLICT -> Status.Code.ABORTED;
      case STORAGE_FAILURE, DATABASE_FAILURE -> Status.Code.UNAVAILABLE;
      case COMMIT_OUTCOME_UNKNOWN -> Status.Code.UNKNOWN;
      case DEADLINE_EXCEEDED -> Status.Code.DEADLINE_EXCEEDED;
      case CANCELLED -> Status.Code.CANCELLED;
      case UNSUPPORTED -> Status.Code.UNIMPLEMENTED;
    };
  }
}
