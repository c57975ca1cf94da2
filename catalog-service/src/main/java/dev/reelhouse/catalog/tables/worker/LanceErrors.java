package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.Objects;
import java.util.regex.Pattern;

/** Gives Lance's failures a code. It has no exception types of its own, so this reads the text. */
final class LanceErrors {
  private static final Pattern SOURCE_POSITION =
      Pattern.compile(",? ?(location: )?/\\S+\\.rs:\\d+:\\d+");
  private static final Pattern STORAGE =
      Pattern.compile("os error|Generic \\w+ error|Error performing|Object at location");

  private LanceErrors() {}

  static ReelhouseException translate(Throwable failure) {
    if (failure instanceof ReelhouseException ours) {
      return ours;
    }
    String message = describe(failure);
    return new ReelhouseException(code(failure, message), message, failure);
  }

  /** Whether the disk, S3 or the catalog failed, and not Lance's encoding or decoding. */
  static boolean isOutsideLance(Exception failure) {
    return (failure instanceof ReelhouseException ours && ours.code() == ErrorCode.CANCELLED)
        || STORAGE.matcher(describe(failure)).find();
  }

  static String describe(Throwable failure) {
    String message = Objects.requireNonNullElse(failure.getMessage(), failure.toString());
    return SOURCE_POSITION.matcher(message).replaceAll("");
  }

  private static ErrorCode code(Throwable failure, String message) {
    if (failure instanceof UnstorableRows) {
      return ErrorCode.INVALID_ARGUMENT;
    }
    if (message.contains("already exists")) {
      return ErrorCode.ALREADY_EXISTS;
    }
    if (message.contains("ommit conflict") || message.contains("ncompatible transaction")) {
      return ErrorCode.CONFLICT;
    }
    if (failure instanceof IllegalArgumentException
        || failure instanceof UnsupportedOperationException
        || message.contains("LanceError(Schema)")
        || message.contains("Invalid argument error")) {
      return ErrorCode.INVALID_ARGUMENT;
    }
    return STORAGE.matcher(message).find() ? ErrorCode.STORAGE_FAILURE : ErrorCode.DAMAGED_DATA;
  }
}
