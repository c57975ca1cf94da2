package dev.reelhouse.cli.services;

import dev.reelhouse.catalog.CatalogConfiguration;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.gateway.GatewayConfiguration;
import dev.reelhouse.postgres.EmbeddedPostgres;
import dev.reelhouse.registry.RegistryConfiguration;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Supplier;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.context.annotation.Import;
import org.springframework.core.env.ConfigurableEnvironment;
import org.springframework.core.env.MapPropertySource;
import org.springframework.core.io.DefaultResourceLoader;

/** The three services in one Spring context, over in-process gRPC. */
@EnableAutoConfiguration
@Import({CatalogConfiguration.class, RegistryConfiguration.class, GatewayConfiguration.class})
public final class AllServices {
  private AllServices() {}

  /**
   * An application that leaves its public port closed.
   *
   * @param settings properties that win over those of {@code environment}
   * @param postgres is first asked when a connection is needed, so it may still be starting
   */
  public static SpringApplication application(
      Map<String, Object> settings,
      ConfigurableEnvironment environment,
      Supplier<EmbeddedPostgres> postgres) {
    Map<String, Object> properties = new HashMap<>(settings);
    properties.put("reelhouse.internal-secret", RandomIds.secret());
    properties.put("reelhouse.auto-start", false);
    properties.putIfAbsent("spring.grpc.server.inprocess.name", "reelhouse");
    // An application.properties in the working directory belongs to some other program.
    properties.put("spring.config.location", "classpath:serve.properties");
    environment.getPropertySources().addFirst(new MapPropertySource("serve", properties));
    return new SpringApplicationBuilder(AllServices.class)
        .environment(environment)
        .resourceLoader(new DefaultResourceLoader(AllServices.class.getClassLoader()))
        .registerShutdownHook(false)
        .initializers(
            made -> made.getBeanFactory().registerSingleton("database", new Database(postgres)))
        .build();
  }

  private record Database(Supplier<EmbeddedPostgres> server) implements JdbcConnectionDetails {
    @Override
    public String getJdbcUrl() {
      return server.get().jdbcUrl("postgres");
    }

    @Override
    public String getUsername() {
      return EmbeddedPostgres.USER;
    }

    @Override
    public String getPassword() {
      return server.get().password();
    }
  }
}
