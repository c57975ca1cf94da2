package dev.reelhouse.common;

/** Why a request failed. Each public protocol maps these to its own statuses. */
public enum ErrorCode {
  INVALID_ARGUMENT,
  NOT_FOUND,
  ALREADY_EXISTS,
  UNAUTHENTICATED,
  PERMISSION_DENIED,
  FAILED_PRECONDITION,
  /** A file is no longer the one that was registered. */
  SOURCE_CHANGED,
  /** Bytes are not what their format says. */
  DAMAGED_DATA,
  /** Input is past a documented limit, so trying again will not help. */
  LIMIT_EXCEEDED,
  /** The server has no room right now, and the caller may try again. */
  BUSY,
  /** Another writer won. Nothing changed, so the caller may try again. */
  CONFLICT,
  STORAGE_FAILURE,
  DATABASE_FAILURE,
  /** A commit may have landed, and looking did not settle it. Repeating it could apply it twice. */
  COMMIT_OUTCOME_UNKNOWN,
  DEADLINE_EXCEEDED,
  CANCELLED,
  UNSUPPORTED
}
