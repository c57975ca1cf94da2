package dev.reelhouse.gateway;

import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.annotation.Import;

/** The gateway as a process of its own. The other services' libraries may be on the class path. */
@EnableAutoConfiguration(
    excludeName = "org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration")
@Import(GatewayConfiguration.class)
public final class GatewayApplication {
  private GatewayApplication() {}

  public static void main(String[] args) {
    builder().run(args);
  }

  public static SpringApplicationBuilder builder() {
    return new SpringApplicationBuilder(GatewayApplication.class)
        .properties("spring.application.name=frontend-gateway")
        // No other service calls the gateway.
        .properties("spring.grpc.server.enabled=false");
  }
}
