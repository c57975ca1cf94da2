package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.HttpHeaderNames;
import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.HttpRequest;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.HttpStatus;
import com.linecorp.armeria.common.MediaType;
import com.linecorp.armeria.server.HttpService;
import com.linecorp.armeria.server.ServiceRequestContext;
import com.linecorp.armeria.server.cors.CorsService;
import dev.reelhouse.gateway.access.Permissions;
import io.netty.util.NetUtil;
import java.time.Duration;
import java.util.Objects;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.util.PatternMatchUtils;

/** Which web pages may call the server. */
final class BrowserPolicy {
  private static final Pattern TRUSTED_ORIGIN =
      Pattern.compile(
          "https://(www\\.|app\\.)?rerun\\.io|https?://(localhost|127\\.0\\.0\\.1|\\[::1])(:\\d+)?");
  private static final Pattern PORT = Pattern.compile(":\\d+$");

  private final String[] origins;
  private final String[] hosts;

  BrowserPolicy(ServerSettings settings) {
    origins = settings.corsAllowOrigin().toArray(String[]::new);
    hosts =
        Stream.concat(Stream.of("localhost", settings.host()), settings.allowHost().stream())
            .toArray(String[]::new);
  }

  Function<? super HttpService, CorsService> cors() {
    return CorsService.builder(this::allows)
        .allowRequestMethods(
            HttpMethod.GET, HttpMethod.POST, HttpMethod.PUT, HttpMethod.PATCH, HttpMethod.DELETE)
        .allowAllRequestHeaders(true)
        .allowCredentials()
        .exposeHeaders(
            "grpc-status",
            "grpc-message",
            "grpc-status-details-bin",
            "etag",
            Admission.TRACE_HEADER,
            PublicServer.VERSION_HEADER)
        .maxAge(Duration.ofHours(1))
        .newDecorator();
  }

  /**
   * Without tokens, any page in the user's browser could send requests, or point a DNS name of its
   * own at the server and read the answers too. An IP address cannot be pointed elsewhere.
   */
  HttpResponse refuseForeign(HttpService next, ServiceRequestContext context, HttpRequest request)
      throws Exception {
    String authority = Objects.toString(request.authority(), "");
    String host = PORT.matcher(authority).replaceFirst("");
    if (!NetUtil.isValidIpV4Address(host)
        && !NetUtil.isValidIpV6Address(host)
        && Stream.of(hosts).noneMatch(host::equalsIgnoreCase)) {
      return forbidden("This Host is not allowed without tokens: see --allow-host");
    }
    String origin = request.headers().get(HttpHeaderNames.ORIGIN);
    if (origin != null && !allows(origin) && !origin.endsWith("://" + authority)) {
      return forbidden("This Origin is not allowed: see --cors-allow-origin");
    }
    return next.serve(context, request);
  }

  /**
   * Without tokens, a page that is allowed only because a viewer may be there can look, and no
   * more. To change something it must be the console, or be named by the server's owner.
   */
  void checkMayWrite(HttpRequest request) {
    String origin = request.headers().get(HttpHeaderNames.ORIGIN);
    if (origin != null
        && !origin.endsWith("://" + request.authority())
        && !PatternMatchUtils.simpleMatch(origins, origin)) {
      throw Permissions.denied(
          "A page of another origin may only read without tokens: see --cors-allow-origin");
    }
  }

  private boolean allows(String origin) {
    return TRUSTED_ORIGIN.matcher(origin).matches()
        || PatternMatchUtils.simpleMatch(origins, origin);
  }

  private static HttpResponse forbidden(String message) {
    return HttpResponse.of(HttpStatus.FORBIDDEN, MediaType.PLAIN_TEXT_UTF_8, message + "\n");
  }
}
