package dev.reelhouse.gateway.access;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.Scope;
import io.grpc.Context;

/**
 * What a caller may do.
 *
 * @param user the token's subject, or empty without tokens
 * @param onlySends the caller may send live streams, and use no other route
 */
public record Permissions(String user, boolean canWrite, Scope scope, boolean onlySends) {
  /** Everybody's, when tokens are off. */
  public static final Permissions UNRESTRICTED = new Permissions("", true, Scope.ALL);

  public static final Permissions NONE = new Permissions("", false, Scope.NONE);

  private static final Context.Key<Permissions> KEY = Context.keyWithDefault("permissions", NONE);

  public Permissions(String user, boolean canWrite, Scope scope) {
    this(user, canWrite, scope, false);
  }

  /** Those of the call that this thread is handling. */
  public static Permissions current() {
    return KEY.get();
  }

  public Context addTo(Context context) {
    return context.withValue(KEY, this);
  }

  /** Throws unless the caller may use a route that has this rule. */
  public void check(Rule rule) {
    if (onlySends && rule != Rule.SEND && rule != Rule.ANYONE) {
      throw denied("This token may only send live streams");
    }
    if (rule.writes() && !canWrite) {
      throw denied("This needs a read-write token");
    }
    if (rule.spansEntries() && scope.isLimited()) {
      throw denied("This needs a token that is not limited to some entries");
    }
  }

  public static ReelhouseException denied(String message) {
    return new ReelhouseException(ErrorCode.PERMISSION_DENIED, message);
  }
}
