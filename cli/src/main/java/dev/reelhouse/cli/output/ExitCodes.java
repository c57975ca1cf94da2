package dev.reelhouse.cli.output;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;

/** What a failed command tells a script. */
public final class ExitCodes {
  public static final int FAILED = 1;
  static final int BAD_INPUT = 2;
  static final int NOT_FOUND = 3;
  static final int REFUSED = 4;
  static final int UNAVAILABLE = 5;

  private ExitCodes() {}

  public static int of(Throwable failure) {
    return switch (failure) {
      case StatusRuntimeException call -> of(call.getStatus());
      case ReelhouseException known when known.code() == ErrorCode.INVALID_ARGUMENT -> BAD_INPUT;
      case ReelhouseException known when known.code() == ErrorCode.NOT_FOUND -> NOT_FOUND;
      default -> FAILED;
    };
  }

  private static int of(Status status) {
    return switch (status.getCode()) {
      case INVALID_ARGUMENT -> BAD_INPUT;
      case NOT_FOUND -> NOT_FOUND;
      case UNAUTHENTICATED, PERMISSION_DENIED -> REFUSED;
      case UNAVAILABLE, RESOURCE_EXHAUSTED, DEADLINE_EXCEEDED -> UNAVAILABLE;
      default -> FAILED;
    };
  }
}
