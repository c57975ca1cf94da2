package dev.reelhouse.storage;

/**
 * The cause of a storage failure in which S3 refused the server. It lasts until somebody changes
 * credentials or a policy, so clients are told not to retry, while background work still does.
 */
public final class AccessDenied extends Exception {
  AccessDenied(Exception answer) {
    super(answer);
  }
}
