package dev.reelhouse.gateway.console;

import com.linecorp.armeria.common.HttpHeaderNames;
import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.ServerCacheControl;
import com.linecorp.armeria.server.file.FileService;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import org.springframework.stereotype.Component;

/** The console's files. They hold no data, so they need no token; the calls that they make do. */
@Component
final class ConsolePage implements PublicProtocol {
  private static final String POLICY =
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
          + " base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
          + " require-trusted-types-for 'script'";

  /** Where the jar of the pom's {@code htm} dependency has its build of Preact. */
  private static final String PREACT = "META-INF/resources/_static/htm/3.1.1/preact";

  @Override
  public void addRoutes(Routes routes) {
    FileService page = files("console");
    routes.http(HttpMethod.GET, "/", Rule.ANYONE, page);
    routes.http(HttpMethod.GET, "prefix:/console/preact/", Rule.ANYONE, files(PREACT));
    routes.http(HttpMethod.GET, "prefix:/console/", Rule.ANYONE, page);
  }

  private static FileService files(String folder) {
    return FileService.builder(ConsolePage.class.getClassLoader(), folder)
        .cacheControl(ServerCacheControl.REVALIDATED)
        .setHeader(HttpHeaderNames.CONTENT_SECURITY_POLICY, POLICY)
        .setHeader(HttpHeaderNames.REFERRER_POLICY, "no-referrer")
        .build();
  }
}
