package dev.reelhouse.gateway.server;

import static java.util.Objects.requireNonNull;

import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.grpc.GrpcJsonMarshaller;
import com.linecorp.armeria.common.grpc.GrpcSerializationFormats;
import com.linecorp.armeria.server.HttpService;
import com.linecorp.armeria.server.ServiceRequestContext;
import com.linecorp.armeria.server.grpc.GrpcService;
import com.linecorp.armeria.server.grpc.GrpcServiceBuilder;
import dev.reelhouse.gateway.access.Rule;
import io.grpc.Context;
import io.grpc.Contexts;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerServiceDefinition;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Collects the routes of one protocol, each with the rule for who may use it. */
public final class Routes {
  private static final int GRPC_PREFIX_BYTES = 5;
  private static final int MAX_ANONYMOUS_BYTES = 1 << 20;
  private static final Pattern MAKES_ROOM =
      Pattern.compile(
          "(?i)/(abort|cancel|delete|remove|unregister)\\w*$|\\.AccessService/|maint(ain|enance)\\w*$");

  record Route(HttpMethod method, String path, Rule rule, long maxBytes, HttpService service) {
    /** Whether a full disk refuses it. Calls that make room or end access are let through. */
    boolean addsData() {
      return method == HttpMethod.PUT
          || (rule.writes() && method != HttpMethod.DELETE && !MAKES_ROOM.matcher(path).find());
    }
  }

  private final List<Route> routes = new ArrayList<>();
  private final int maxMessageBytes;
  private final UnreadReplies unread;

  Routes(int maxMessageBytes, UnreadReplies unread) {
    this.unread = unread;
    this.maxMessageBytes = maxMessageBytes;
  }

  /**
   * Adds an HTTP route. The service runs on an event loop: see {@link Requests#onWorker}.
   *
   * @param path an Armeria path pattern, such as {@code /things/{name}} or {@code prefix:/things/}
   */
  public Routes http(HttpMethod method, String path, Rule rule, HttpService service) {
    return http(method, path, rule, maxBytes(rule), service);
  }

  /** Adds an HTTP route with a limit of its own on the request's body. */
  public Routes http(
      HttpMethod method, String path, Rule rule, long maxBytes, HttpService service) {
    routes.add(new Route(method, path, rule, maxBytes, service));
    return this;
  }

  /**
   * Adds a service over gRPC and gRPC-Web. Its handlers start on an event loop, unless they were
   * bound through {@code Rpcs}.
   *
   * @param rules gives the rule for a method's bare name, such as {@code DoGet}
   */
  public Routes grpc(ServerServiceDefinition service, Function<String, @Nullable Rule> rules) {
    return grpc(service, rules, Map.of());
  }

  /** Adds a service, some of whose methods read and write gRPC's frames themselves. */
  public Routes grpc(
      ServerServiceDefinition service,
      Function<String, @Nullable Rule> rules,
      Map<MethodDescriptor<?, ?>, HttpService> unframed) {
    GrpcServiceBuilder builder = grpcBuilder().addService(service);
    if (service.getMethods().stream().allMatch(Routes::isProtobuf)) {
      // The console speaks gRPC-Web with JSON messages.
      builder
          .supportedSerializationFormats(
              GrpcSerializationFormats.PROTO,
              GrpcSerializationFormats.PROTO_WEB,
              GrpcSerializationFormats.JSON_WEB)
          .jsonMarshallerFactory(_ -> GrpcJsonMarshaller.ofGson());
    }
    HttpService framed = UnreadReplies.noteResponses(builder.build());
    for (MethodDescriptor<?, ?> method : service.getServiceDescriptor().getMethods()) {
      Rule rule = rules.apply(requireNonNull(method.getBareMethodName()));
      if (rule == null) {
        throw new IllegalStateException(method.getFullMethodName() + " has no access rule");
      }
      // A client stream is limited message by message.
      boolean unbounded = rule != Rule.ANYONE && !method.getType().clientSendsOneMessage();
      long maxBytes = unbounded ? 0 : maxBytes(rule) + GRPC_PREFIX_BYTES;
      String path = "/" + method.getFullMethodName();
      http(HttpMethod.POST, path, rule, maxBytes, unframed.getOrDefault(method, framed));
    }
    return this;
  }

  /** Wraps the service of a gRPC method that has been added. */
  public Routes decorate(MethodDescriptor<?, ?> method, UnaryOperator<HttpService> decorator) {
    routes.replaceAll(
        route ->
            route.path().equals("/" + method.getFullMethodName())
                ? new Route(
                    route.method(),
                    route.path(),
                    route.rule(),
                    route.maxBytes(),
                    decorator.apply(route.service()))
                : route);
    return this;
  }

  private static boolean isProtobuf(ServerMethodDefinition<?, ?> method) {
    return method.getMethodDescriptor().getRequestMarshaller()
        instanceof MethodDescriptor.PrototypeMarshaller;
  }

  GrpcServiceBuilder grpcBuilder() {
    return GrpcService.builder()
        .supportedSerializationFormats(
            GrpcSerializationFormats.PROTO, GrpcSerializationFormats.PROTO_WEB)
        .maxRequestMessageLength(maxMessageBytes)
        .intercept(new RequestContextInterceptor());
  }

  List<Route> all() {
    return routes;
  }

  private long maxBytes(Rule rule) {
    return rule == Rule.ANYONE ? MAX_ANONYMOUS_BYTES : maxMessageBytes;
  }

  private final class RequestContextInterceptor implements ServerInterceptor {
    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
        ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
      ServiceRequestContext request = ServiceRequestContext.current();
      Context context = Requests.context(request);
      return Contexts.interceptCall(context, unread.watch(call, request), headers, next);
    }
  }
}
