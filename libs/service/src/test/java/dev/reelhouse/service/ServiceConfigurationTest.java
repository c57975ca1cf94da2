package dev.reelhouse.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import io.grpc.BindableService;
import io.grpc.Channel;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.protobuf.services.HealthStatusManager;
import java.io.IOException;
import java.io.InputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.jdbc.autoconfigure.DataSourceAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;

class ServiceConfigurationTest {
  private static final String IN_PROCESS = "--spring.grpc.server.inprocess.name=test";
  private static final String SECRET = "--reelhouse.internal-secret=secret";

  @TempDir Path folder;

  @EnableAutoConfiguration(exclude = DataSourceAutoConfiguration.class)
  @Import(ServiceConfiguration.class)
  static class App {
    @Bean
    BindableService anyService() {
      return new HealthStatusManager().getHealthService();
    }
  }

  @Test
  void inProcessServicesOpenNoPort() {
    try (var app = start(SECRET, IN_PROCESS, "--reelhouse.allow=s3://bucket/a," + folder)) {
      assertThat(call(app.getBean(InternalChannels.class).catalog()).getStatusValue()).isOne();
      assertThat(app.getBean(GrpcServerLifecycle.class).getPort()).isNegative();
      assertThat(app.getBean(StorageSettings.class).allow())
          .containsExactly(new Location.S3("bucket", "a"), new Location.File(folder));
      Location cached = new Location.File(folder.resolve("cache/a"));
      assertThatThrownBy(() -> app.getBean(AllowedRoots.class).check(cached))
          .hasMessageContaining("its own data");
    }
  }

  @Test
  void thePortAnswersOnlyThoseWhoKnowTheSecret() throws IOException {
    int port = freePort();
    int management = freePort();
    while (management == port) {
      management = freePort();
    }
    try (var app =
        start(
            SECRET,
            "--spring.grpc.server.port=" + port,
            "--management.server.port=" + management,
            "--reelhouse.registry-target=127.0.0.1:" + port)) {
      assertThat(call(app.getBean(InternalChannels.class).registry()).getStatusValue()).isOne();

      ManagedChannel plain =
          Grpc.newChannelBuilderForAddress("127.0.0.1", port, InsecureChannelCredentials.create())
              .build();
      assertThatThrownBy(() -> call(plain)).hasMessageContaining("UNAUTHENTICATED");
      plain.shutdownNow();

      URI metrics = URI.create("http://127.0.0.1:" + management + "/actuator/prometheus");
      try (InputStream body = metrics.toURL().openStream()) {
        assertThat(body).asString(UTF_8).contains("grpc_server", "jvm_memory_used_bytes");
      }
    }
  }

  @Test
  void theSecretHasNoDefault() {
    assertThatThrownBy(() -> start(IN_PROCESS, "--logging.level.root=off"))
        .hasRootCauseMessage(
            "Set REELHOUSE_INTERNAL_SECRET (the property reelhouse.internal-secret)");
  }

  private ConfigurableApplicationContext start(String... args) {
    return new SpringApplicationBuilder(App.class)
        .properties(
            "logging.level.root=warn",
            "reelhouse.storage=" + folder.resolve("storage"),
            "reelhouse.cache-dir=" + folder.resolve("cache"))
        .run(args);
  }

  private static HealthCheckResponse call(Channel channel) {
    return HealthGrpc.newBlockingStub(channel).check(HealthCheckRequest.getDefaultInstance());
  }

  private static int freePort() throws IOException {
    try (var socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      return socket.getLocalPort();
    }
  }
}
