package dev.reelhouse.catalog;

import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.annotation.Import;

/** Runs the catalog as a process of its own. */
@EnableAutoConfiguration
@Import(CatalogConfiguration.class)
public final class CatalogApplication {
  private CatalogApplication() {}

  public static void main(String[] args) {
    builder().run(args);
  }

  public static SpringApplicationBuilder builder() {
    return new SpringApplicationBuilder(CatalogApplication.class)
        .properties("spring.application.name=catalog-service");
  }
}
