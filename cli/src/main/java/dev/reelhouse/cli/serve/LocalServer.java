package dev.reelhouse.cli.serve;

import static java.util.Objects.requireNonNull;

import com.google.common.net.HostAndPort;
import dev.reelhouse.cli.services.AllServices;
import dev.reelhouse.cli.warmup.WarmUp;
import dev.reelhouse.common.Workers;
import dev.reelhouse.gateway.server.PublicServer;
import dev.reelhouse.gateway.server.ServerSettings;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.database.OwnDatabase;
import dev.reelhouse.storage.Location;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.config.SingletonBeanRegistry;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.core.env.StandardEnvironment;

/** The three services in one Spring context, over in-process gRPC, and their PostgreSQL. */
public final class LocalServer implements AutoCloseable {
  private final DataFolder folder;
  private final Location storage;
  private @Nullable CompletableFuture<PostgresSupervisor> postgres;
  private volatile @Nullable ConfigurableApplicationContext context;
  private volatile boolean closed;

  public LocalServer(DataFolder folder, @Nullable Location storage) {
    this.folder = folder;
    this.storage = folder.storage(storage);
  }

  /** Starts all but the public port. {@code flags} win over every other source of properties. */
  public void start(Map<String, Object> flags) {
    CompletableFuture<PostgresSupervisor> database = startPostgres();
    Map<String, Object> properties = new HashMap<>(flags);
    properties.put("reelhouse.data-dir", folder.path());
    properties.put("reelhouse.cache-dir", folder.cache());
    properties.put("reelhouse.storage", storage);
    SpringApplication application =
        AllServices.application(
            properties, new StandardEnvironment(), () -> Workers.await(database).postgres());
    application.addInitializers(made -> register(made.getBeanFactory(), database));
    context = application.run();
  }

  /** {@code serve.properties} puts the two checks into liveness and readiness. */
  private void register(
      SingletonBeanRegistry beans, CompletableFuture<PostgresSupervisor> database) {
    beans.registerSingleton(
        "ownDatabase", (OwnDatabase) () -> Workers.await(database).postgres().clearLog());
    beans.registerSingleton(
        "postgresHealthIndicator", upWhile(() -> !Workers.await(database).isFailing()));
    beans.registerSingleton("publicPortHealthIndicator", upWhile(this::isPortOpen));
  }

  static HealthIndicator upWhile(BooleanSupplier condition) {
    return () -> (condition.getAsBoolean() ? Health.up() : Health.down()).build();
  }

  private boolean isPortOpen() {
    return !closed && context != null && context.getBean(PublicServer.class).isRunning();
  }

  /** PostgreSQL starts while Spring does. */
  private synchronized CompletableFuture<PostgresSupervisor> startPostgres() {
    if (closed) {
      throw new CancellationException();
    }
    postgres = CompletableFuture.supplyAsync(() -> new PostgresSupervisor(folder), Workers.pool());
    return postgres;
  }

  public InternalChannels channels() {
    return requireNonNull(context).getBean(InternalChannels.class);
  }

  /** Returns the URL that clients connect to. */
  public String openPort() {
    PublicServer server = requireNonNull(context).getBean(PublicServer.class);
    ServerSettings settings = context.getBean(ServerSettings.class);
    server.start();
    return (settings.usesTls() ? "rerun+https://" : "rerun+http://")
        + HostAndPort.fromParts(settings.host(), server.port());
  }

  /** Returns at once. */
  public WarmUp warmUp() {
    return WarmUp.start(requireNonNull(context), WarmUp.EVERYTHING);
  }

  boolean isClosed() {
    return closed;
  }

  @Override
  public synchronized void close() {
    if (closed) {
      return;
    }
    closed = true;
    try {
      if (context != null) {
        context.close();
      }
    } finally {
      PostgresSupervisor started =
          postgres == null ? null : postgres.exceptionally(_ -> null).join();
      if (started != null) {
        started.close();
      }
    }
  }
}
