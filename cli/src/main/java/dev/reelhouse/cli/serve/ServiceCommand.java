package dev.reelhouse.cli.serve;

import dev.reelhouse.catalog.CatalogApplication;
import dev.reelhouse.cli.warmup.WarmUp;
import dev.reelhouse.cli.warmup.Workload;
import dev.reelhouse.gateway.GatewayApplication;
import dev.reelhouse.registry.RegistryApplication;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.health.contributor.HealthIndicator;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

/** Runs one service from the command's own class path, which the start-up cache is made for. */
@Command(
    name = "service",
    description =
        "Run one of the three services. It takes its settings from the environment, and is ready"
            + " once it has warmed up.",
    footer = "  reelhouse service gateway")
@SuppressWarnings("NullAway.Init") // picocli sets the field.
public final class ServiceCommand implements Callable<Integer> {
  enum Service {
    CATALOG,
    REGISTRY,
    GATEWAY
  }

  @Parameters(paramLabel = "NAME", description = "catalog, registry or gateway.")
  Service service;

  @Override
  public Integer call() throws InterruptedException {
    SpringApplicationBuilder application =
        switch (service) {
          case CATALOG -> CatalogApplication.builder();
          case REGISTRY -> RegistryApplication.builder();
          case GATEWAY -> GatewayApplication.builder();
        };
    List<WarmUp.Part> parts =
        switch (service) {
          case CATALOG -> List.of(Workload::useEntries, Workload::useTables);
          case REGISTRY -> List.of(Workload::useDatasets);
          case GATEWAY -> WarmUp.EVERYTHING;
        };
    AtomicReference<@Nullable WarmUp> warmUp = new AtomicReference<>();
    HealthIndicator warm =
        LocalServer.upWhile(() -> warmUp.get() instanceof WarmUp begun && begun.isOver());
    application.initializers(
        made -> made.getBeanFactory().registerSingleton("warmUpHealthIndicator", warm));
    warmUp.set(WarmUp.start(application.run(), parts));
    Thread.currentThread().join();
    return 0;
  }
}
