package dev.reelhouse.service;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.MethodDescriptor;
import java.time.Duration;
import java.util.regex.Pattern;

/**
 * Gives a deadline to the calls between services that only look something up, known by their verb.
 *
 * <p>Other calls last as long as their work or their stream does. They end with their public call,
 * or when keepalives find the other service gone.
 */
final class InternalDeadlines implements ClientInterceptor {
  private static final Duration LOOKUP_DEADLINE = Duration.ofMinutes(5);
  private static final Pattern LOOKUP =
      Pattern.compile("/(Count|Describe|Find|Get|List|Locate|Plan|Read|Resolve)");

  @Override
  public <Q, R> ClientCall<Q, R> interceptCall(
      MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
    boolean needsOne =
        options.getDeadline() == null
            && method.getType() == MethodDescriptor.MethodType.UNARY
            && LOOKUP.matcher(method.getFullMethodName()).find();
    return next.newCall(method, needsOne ? options.withDeadlineAfter(LOOKUP_DEADLINE) : options);
  }
}
