package dev.reelhouse.gateway.console;

import com.linecorp.armeria.common.HttpHeaderNames;
import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.MediaType;
import com.linecorp.armeria.common.ServerCacheControl;
import com.linecorp.armeria.server.HttpService;
import com.linecorp.armeria.server.file.FileService;
import com.linecorp.armeria.server.file.HttpFile;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Requests;
import dev.reelhouse.gateway.server.Routes;
import org.springframework.stereotype.Component;

/** The console's files. They hold no data, so they need no token; the calls that they make do. */
@Component
final class ConsolePage implements PublicProtocol {
  private static final String OWN_HOST_ONLY =
      "default-src 'none'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none';"
          + " require-trusted-types-for 'script';";
  private static final String POLICY =
      OWN_HOST_ONLY
          + " script-src 'self'; style-src 'self'; frame-src 'self'; frame-ancestors 'none'";

  /** The viewer is WebAssembly that sets style attributes, and runs in a frame of the console. */
  private static final String PLAYER_POLICY =
      OWN_HOST_ONLY
          + " script-src 'self' 'wasm-unsafe-eval'; style-src 'self' 'unsafe-inline';"
          + " frame-ancestors 'self'";

  // Where the jars of the pom's dependencies have their builds.
  private static final String PREACT = "META-INF/resources/_static/htm/3.1.1/preact";
  private static final String UPLOT = "META-INF/resources/webjars/uplot/1.6.30/dist";

  private final ViewerFiles viewer;

  ConsolePage(ViewerFiles viewer) {
    this.viewer = viewer;
  }

  @Override
  public void addRoutes(Routes routes) {
    FileService page = files("console", POLICY);
    add(routes, "/", page);
    add(routes, "prefix:/console/preact/", files(PREACT, POLICY));
    add(routes, "prefix:/console/uplot/", files(UPLOT, POLICY));
    ViewerFiles.NAMES.forEach(name -> add(routes, "/console/rerun/" + name, viewerFile(name)));
    add(routes, "prefix:/console/player/", files("console/player", PLAYER_POLICY));
    add(routes, "prefix:/console/", page);
  }

  private static void add(Routes routes, String path, HttpService service) {
    routes.http(HttpMethod.GET, path, Rule.ANYONE, service);
  }

  private static FileService files(String folder, String policy) {
    return FileService.builder(ConsolePage.class.getClassLoader(), folder)
        .cacheControl(ServerCacheControl.REVALIDATED)
        .setHeader(HttpHeaderNames.CONTENT_SECURITY_POLICY, policy)
        .setHeader(HttpHeaderNames.REFERRER_POLICY, "no-referrer")
        .build();
  }

  private HttpService viewerFile(String name) {
    MediaType type = MediaType.parse(name.endsWith(".js") ? "text/javascript" : "application/wasm");
    return (context, request) ->
        HttpResponse.of(
            Requests.onWorker(context, () -> viewer.get(name))
                .thenApplyAsync(
                    path ->
                        HttpFile.builder(path)
                            .contentType(type)
                            .cacheControl(ServerCacheControl.REVALIDATED)
                            .build()
                            .asService(),
                    context.eventLoop())
                .thenApply(
                    file -> {
                      try {
                        return file.serve(context, request);
                      } catch (Exception e) {
                        return HttpResponse.ofFailure(e);
                      }
                    }));
  }
}
