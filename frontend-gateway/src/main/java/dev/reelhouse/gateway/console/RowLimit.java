package dev.reelhouse.gateway.console;

import dev.reelhouse.common.ReelhouseException;

/** The {@code limit} of a request whose rows come in one reply. */
final class RowLimit {
  private static final int DEFAULT = 100;
  private static final int MAX = 10_000;

  private RowLimit() {}

  static int of(int requested) {
    if (Integer.compareUnsigned(requested, MAX) > 0) {
      throw ReelhouseException.invalid("The limit must be at most " + MAX);
    }
    return requested == 0 ? DEFAULT : requested;
  }
}
