package dev.reelhouse.catalog;

import dev.reelhouse.catalog.tasks.CatalogTasks;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.tasks.CatalogTaskServiceGrpc;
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
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.ComponentScan;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.FullyQualifiedAnnotationBeanNameGenerator;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.PropertySource;
import org.springframework.scheduling.annotation.EnableScheduling;

/** Everything that the catalog needs, alone or in one JVM with the other services. */
@Configuration(proxyBeanMethods = false)
@Import({ServiceConfiguration.class, DatabaseConfiguration.class, TaskRunner.class})
@ComponentScan(nameGenerator = FullyQualifiedAnnotationBeanNameGenerator.class)
@EnableScheduling
@AutoConfigurationPackage
@PropertySource("classpath:catalog-jpa.properties")
public class CatalogConfiguration {
  @Bean
  Flyway catalogMigrations(DataSource dataSource) {
    return Migrations.migrate(dataSource, "catalog");
  }

  @Bean
  BindableService catalogService(List<CatalogEndpoints> endpoints) {
    return () -> Rpcs.bind(CatalogServiceGrpc.getServiceDescriptor(), endpoints);
  }

  @Bean
  BindableService catalogTaskService(CatalogTasks tasks) {
    TaskRpcs calls = new TaskRpcs(tasks);
    return () ->
        new Rpcs(CatalogTaskServiceGrpc.getServiceDescriptor())
            .unary(CatalogTaskServiceGrpc.getListPendingMethod(), calls::listPending)
            .unary(CatalogTaskServiceGrpc.getCancelMethod(), calls::cancel)
            .build();
  }
}
