package dev.reelhouse.gateway.chroma;

import static com.linecorp.armeria.common.HttpMethod.DELETE;
import static com.linecorp.armeria.common.HttpMethod.GET;
import static com.linecorp.armeria.common.HttpMethod.POST;
import static com.linecorp.armeria.common.HttpMethod.PUT;
import static dev.reelhouse.gateway.access.Rule.ANYONE;
import static dev.reelhouse.gateway.access.Rule.READ;
import static dev.reelhouse.gateway.access.Rule.WRITE;
import static dev.reelhouse.gateway.access.Rule.WRITE_ALL;

import com.linecorp.armeria.common.HttpData;
import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.HttpStatus;
import com.linecorp.armeria.common.MediaType;
import com.linecorp.armeria.common.RequestHeaders;
import com.linecorp.armeria.server.HttpService;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.Permissions;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.ErrorResponses;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.PublicServer;
import dev.reelhouse.gateway.server.Requests;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.chroma.Operation;
import dev.reelhouse.service.Caller;
import io.grpc.StatusRuntimeException;
import java.time.Clock;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.springframework.stereotype.Component;

/** The routes of Chroma's HTTP v2 API, and who may call what. */
@Component
final class ChromaHttpProtocol implements PublicProtocol {
  private static final String PREFIX = "/api/v2";
  private static final String TENANT = "/tenants/{tenant}";
  private static final String DATABASE = TENANT + "/databases/{database}";
  private static final String COLLECTION = DATABASE + "/collections/{collection}";

  private record Route(
      HttpMethod method, String path, Rule rule, Function<HttpCall, Object> handler) {}

  private final List<Route> table;

  ChromaHttpProtocol(CollectionHandlers collections, RecordHandlers records, Clock clock) {
    table =
        List.of(
            new Route(
                GET,
                "/heartbeat",
                ANYONE,
                _ -> Map.of("nanosecond heartbeat", Nanos.of(clock.instant()))),
            new Route(GET, "/healthcheck", ANYONE, _ -> collections.health()),
            new Route(GET, "/version", ANYONE, _ -> PublicServer.VERSION),
            new Route(GET, "/pre-flight-checks", ANYONE, _ -> limits()),
            new Route(GET, "/auth/identity", READ, _ -> identity()),
            new Route(POST, "/tenants", WRITE_ALL, collections::createTenant),
            new Route(GET, TENANT, READ, collections::getTenant),
            new Route(POST, TENANT + "/databases", WRITE_ALL, collections::createDatabase),
            new Route(GET, TENANT + "/databases", READ, collections::listDatabases),
            new Route(GET, DATABASE, READ, collections::getDatabase),
            new Route(DELETE, DATABASE, WRITE_ALL, collections::deleteDatabase),
            new Route(POST, DATABASE + "/collections", WRITE, collections::create),
            new Route(GET, DATABASE + "/collections", READ, collections::list),
            new Route(GET, DATABASE + "/collections_count", READ, collections::count),
            new Route(
                GET, DATABASE + "/collections/by-id/{collection}", READ, collections::getById),
            new Route(GET, COLLECTION, READ, collections::getByName),
            new Route(PUT, COLLECTION, WRITE, collections::update),
            new Route(DELETE, COLLECTION, WRITE, collections::delete),
            new Route(POST, COLLECTION + "/fork", WRITE, collections::fork),
            new Route(GET, COLLECTION + "/fork_count", READ, collections::countForks),
            new Route(GET, COLLECTION + "/indexing_status", READ, collections::indexingStatus),
            new Route(POST, COLLECTION + "/add", WRITE, call -> records.write(call, Operation.ADD)),
            new Route(
                POST, COLLECTION + "/update", WRITE, call -> records.write(call, Operation.UPDATE)),
            new Route(
                POST, COLLECTION + "/upsert", WRITE, call -> records.write(call, Operation.UPSERT)),
            new Route(POST, COLLECTION + "/delete", WRITE, records::delete),
            new Route(GET, COLLECTION + "/count", READ, records::count),
            new Route(POST, COLLECTION + "/get", READ, records::get),
            new Route(POST, COLLECTION + "/query", READ, records::query),
            new Route(POST, COLLECTION + "/search", READ, ChromaHttpProtocol::unsupported),
            new Route(
                POST, COLLECTION + "/functions/attach", READ, ChromaHttpProtocol::unsupported),
            new Route(POST, "/reset", WRITE_ALL, _ -> collections.reset()));
  }

  @Override
  public void addRoutes(Routes routes) {
    for (Route route : table) {
      routes.http(route.method, PREFIX + route.path, route.rule, serve(route.handler));
    }
  }

  /** The client picks its exception by the error's name. */
  @Override
  public HttpResponse errorResponse(RequestHeaders request, StatusRuntimeException error) {
    String name =
        switch (error.getStatus().getCode()) {
          case INVALID_ARGUMENT -> "InvalidArgumentError";
          case NOT_FOUND -> "NotFoundError";
          case UNAUTHENTICATED, PERMISSION_DENIED -> "AuthorizationError";
          case RESOURCE_EXHAUSTED -> "RateLimitError";
          case INTERNAL -> "InternalError";
          default -> "ChromaError";
        };
    String message = Objects.toString(error.getStatus().getDescription(), name);
    String traceId = Caller.current().traceId();
    return reply(ErrorResponses.httpStatus(error), Map.of("error", name, "message", message))
        .mapHeaders(headers -> headers.toBuilder().set("chroma-trace-id", traceId).build());
  }

  private static HttpService serve(Function<HttpCall, Object> handler) {
    return (context, request) ->
        HttpResponse.of(
            request
                .aggregate()
                .thenCompose(
                    whole ->
                        Requests.onWorker(
                            context,
                            () -> {
                              HttpCall call = new HttpCall(context, whole.content().array());
                              return reply(HttpStatus.OK, handler.apply(call));
                            })));
  }

  private static HttpResponse reply(HttpStatus status, Object body) {
    return HttpResponse.of(
        status, MediaType.JSON, HttpData.wrap(Json.MAPPER.writeValueAsBytes(body)));
  }

  private static Object limits() {
    return Map.of(
        "max_batch_size", RecordHandlers.MAX_BATCH_SIZE, "supports_base64_encoding", true);
  }

  /** With {@code *}, the client keeps to the tenant and the database that it was given. */
  private static Object identity() {
    return Map.of(
        "user_id", Permissions.current().user(), "tenant", "*", "databases", List.of("*"));
  }

  private static Object unsupported(HttpCall call) {
    throw new ReelhouseException(
        ErrorCode.UNSUPPORTED, "This server does not offer " + call.context().path());
  }
}
