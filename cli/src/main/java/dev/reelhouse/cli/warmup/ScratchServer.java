package dev.reelhouse.cli.warmup;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ServerUrl;
import dev.reelhouse.cli.services.AllServices;
import dev.reelhouse.gateway.access.Permissions;
import dev.reelhouse.gateway.access.TokenKeys;
import dev.reelhouse.gateway.server.PublicServer;
import dev.reelhouse.postgres.EmbeddedPostgres;
import dev.reelhouse.service.Scope;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.context.logging.LoggingApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.AbstractEnvironment;
import org.springframework.core.env.Environment;

/**
 * A second, whole Reelhouse in this JVM. It shares the real one's code, and nothing else: it has
 * its own settings, PostgreSQL, storage, audit log, meters and loopback port.
 */
final class ScratchServer implements AutoCloseable {
  private static final String LOOPBACK = "127.0.0.1";

  private final ConfigurableApplicationContext context;
  private final TokenKeys keys;

  /** Takes from {@code real} only the choices that decide which code a call runs. */
  ScratchServer(ScratchFolder folder, Path recordings, Environment real, Pace pace)
      throws IOException {
    keys = new TokenKeys(folder.resolve("keys")).createIfMissing();
    Map<String, Object> settings = settings(folder, recordings, real);
    pace.awaitTurn();
    EmbeddedPostgres postgres = EmbeddedPostgres.startScratch(folder.postgres());
    // This environment has neither the process's variables nor its system properties.
    SpringApplication application =
        AllServices.application(settings, new AbstractEnvironment() {}, () -> postgres);
    // Logging is set up once for the JVM.
    application.setListeners(
        application.getListeners().stream()
            .filter(listener -> !(listener instanceof LoggingApplicationListener))
            .toList());
    application.addInitializers(made -> made.getBeanFactory().addBeanPostProcessor(paced(pace)));
    context = application.run();
  }

  /** Opens the port. */
  Client connect() {
    PublicServer server = context.getBean(PublicServer.class);
    server.start();
    Instant now = Instant.now();
    String token =
        !requiresTokens(context.getEnvironment())
            ? ""
            : keys.sign(
                new Permissions("warm-up", true, Scope.ALL),
                List.of(LOOPBACK),
                now,
                now.plus(Duration.ofDays(1)));
    return new Client(new ServerUrl(LOOPBACK, server.port(), false), token, null);
  }

  @Override
  public void close() {
    context.close();
  }

  private Map<String, Object> settings(ScratchFolder folder, Path recordings, Environment real)
      throws IOException {
    Map<String, Object> settings = new HashMap<>();
    settings.put("reelhouse.host", LOOPBACK);
    settings.put("reelhouse.port", 0);
    settings.put("reelhouse.allow", recordings.toString());
    settings.put("reelhouse.storage", folder.resolve("storage").toString());
    settings.put("reelhouse.cache-dir", folder.resolve("cache"));
    settings.put("reelhouse.audit-file", folder.resolve("audit.log").toString());
    settings.put("reelhouse.auth.enabled", requiresTokens(real));
    if (requiresTokens(real)) {
      settings.put("reelhouse.auth.key-file", keys.file());
    }
    // Together these stay within the headroom that the real server's budget leaves.
    settings.put("reelhouse.memory.work", 0.15);
    settings.put("reelhouse.memory.caches", 0.03);
    settings.put("spring.grpc.server.inprocess.name", "warm-up");
    settings.put("spring.main.web-application-type", "none");
    settings.put("management.metrics.use-global-registry", false);
    if (real.containsProperty("management.server.port")) {
      settings.put("management.server.port", -1);
    }
    if (!real.containsProperty("spring.grpc.server.inprocess.name")) {
      int port = freePort();
      settings.put("spring.grpc.server.port", port);
      settings.put("reelhouse.catalog-target", LOOPBACK + ":" + port);
      settings.put("reelhouse.registry-target", LOOPBACK + ":" + port);
    }
    return settings;
  }

  /** {@code serve} always sets this, so the port is never more open than its own. */
  private static boolean requiresTokens(Environment environment) {
    return environment.getProperty("reelhouse.auth.enabled", Boolean.class, true);
  }

  private static int freePort() throws IOException {
    try (var socket = new ServerSocket(0, 1, InetAddress.ofLiteral(LOOPBACK))) {
      return socket.getLocalPort();
    }
  }

  /** Lets the start give way between any two beans. */
  private static BeanPostProcessor paced(Pace pace) {
    Thread starter = Thread.currentThread();
    return new BeanPostProcessor() {
      @Override
      public Object postProcessBeforeInitialization(Object bean, String name) {
        if (Thread.currentThread().equals(starter)) {
          pace.awaitTurn();
        }
        return bean;
      }
    };
  }
}
