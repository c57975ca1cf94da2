package dev.reelhouse.service;

import com.google.protobuf.Any;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.Error;
import dev.reelhouse.storage.AccessDenied;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.protobuf.StatusProto;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.transaction.TransactionException;

/** The one place where an exception becomes a gRPC status. */
public final class GrpcErrors {
  private static final Logger LOG = LoggerFactory.getLogger(GrpcErrors.class);

  /** A status travels in headers, percent-encoded and twice, and clients allow 8 KiB of those. */
  private static final int MAX_MESSAGE_CHARS = 1000;

  private GrpcErrors() {}

  /** Passes on another service's status, maps ours, and logs anything else. */
  public static StatusRuntimeException toStatus(Throwable failure) {
    return switch (failure) {
      case StatusRuntimeException status -> status;
      case ReelhouseException known when known.getCause() instanceof AccessDenied ->
          toStatus(ErrorCode.FAILED_PRECONDITION, known.getMessage());
      case ReelhouseException known -> toStatus(known.code(), known.getMessage());
      case DataAccessException _, TransactionException _ -> {
        LOG.error("The metadata database failed", failure);
        yield toStatus(ErrorCode.DATABASE_FAILURE, "The metadata database failed" + traced());
      }
      default -> {
        LOG.error("Unexpected failure", failure);
        yield Status.INTERNAL.withDescription("Internal error" + traced()).asRuntimeException();
      }
    };
  }

  private static String traced() {
    return "; the server's log has the cause under trace " + Caller.current().traceId();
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
