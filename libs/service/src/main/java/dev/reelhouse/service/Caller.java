package dev.reelhouse.service;

import dev.reelhouse.common.RandomIds;
import io.grpc.Context;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Whom a call is made for. The gateway sets it, and internal calls carry it along.
 *
 * @param user the token's subject, or empty without tokens
 * @param traceId 32 hex digits that tie together the logs of one request
 */
public record Caller(String user, String traceId, Scope scope) {
  private static final String NO_TRACE = "0".repeat(32);
  private static final Pattern TRACEPARENT =
      Pattern.compile("00-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}");
  private static final Context.Key<Caller> KEY =
      Context.keyWithDefault("caller", new Caller("", NO_TRACE, Scope.ALL));

  /** A caller with a new trace id, who reaches every entry. */
  public static Caller of(String user) {
    ThreadLocalRandom random = ThreadLocalRandom.current();
    return new Caller(
        user, RandomIds.toHex(random.nextLong()) + RandomIds.toHex(random.nextLong()), Scope.ALL);
  }

  /** This caller with the trace id of a W3C {@code traceparent} header, if that is valid. */
  public Caller inTrace(String traceparent) {
    Matcher header = TRACEPARENT.matcher(traceparent);
    return header.matches() ? new Caller(user, header.group(1), scope) : this;
  }

  public static Caller current() {
    return KEY.get();
  }

  public static Caller in(Context context) {
    return KEY.get(context);
  }

  /** Work that no request started has no trace id, and gets one when it has a failure to report. */
  String traceIdOrNew() {
    return traceId.isEmpty() || traceId.equals(NO_TRACE) ? of(user).traceId : traceId;
  }

  public Context addTo(Context context) {
    return context.withValue(KEY, this);
  }

  /** The current context, with this as its caller. */
  public Context context() {
    return addTo(Context.current());
  }
}
