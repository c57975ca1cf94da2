package dev.reelhouse.registry;

import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.tasks.RegistryTaskServiceGrpc;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.ServiceConfiguration;
import dev.reelhouse.service.database.DatabaseConfiguration;
import dev.reelhouse.service.database.Migrations;
import dev.reelhouse.tasks.TaskRpcs;
import dev.reelhouse.tasks.TaskRunner;
import io.grpc.BindableService;
import java.util.List;
import javax.sql.DataSource;
import org.flywaydb.core.Flyway;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.ComponentScan;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.scheduling.annotation.EnableScheduling;

/** Everything that the registry needs, alone or in one JVM with the other services. */
@Configuration(proxyBeanMethods = false)
@Import({ServiceConfiguration.class, DatabaseConfiguration.class, TaskRunner.class})
@EnableScheduling
@ComponentScan
public class RegistryConfiguration {
  @Bean
  Flyway registryMigrations(DataSource dataSource) {
    return Migrations.migrate(dataSource, "registry");
  }

  @Bean
  BindableService registryService(List<RegistryEndpoints> endpoints) {
    return () -> Rpcs.bind(ManifestRegistryServiceGrpc.getServiceDescriptor(), endpoints);
  }

  @Bean
  BindableService registryTaskService(Tasks tasks) {
    TaskRpcs calls = new TaskRpcs(tasks);
    return () ->
        new Rpcs(RegistryTaskServiceGrpc.getServiceDescriptor())
            .unary(RegistryTaskServiceGrpc.getListPendingMethod(), calls::listPending)
            .unary(RegistryTaskServiceGrpc.getCancelMethod(), calls::cancel)
            .build();
  }
}
