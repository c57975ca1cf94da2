package dev.reelhouse.gateway.server;

import static org.assertj.core.api.Assertions.assertThat;

import com.linecorp.armeria.client.WebClient;
import com.linecorp.armeria.common.AggregatedHttpResponse;
import com.linecorp.armeria.common.HttpData;
import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.HttpRequest;
import com.linecorp.armeria.common.HttpRequestWriter;
import com.linecorp.armeria.common.RequestHeaders;
import dev.reelhouse.gateway.TestGateway;
import io.micrometer.core.instrument.MeterRegistry;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A request that has announced a large message, and not sent it, holds the budget. */
@Timeout(120)
class RequestBudgetTest {
  private static final String CLOUD = "/rerun.cloud.v1alpha1.RerunCloudService/";
  private static final String REFUSAL = "Other large requests";
  private static final int LARGE = 1_500_000;

  @TempDir static Path folder;
  private static TestGateway gateway;
  private static WebClient client;

  @BeforeAll
  static void start() {
    gateway =
        new TestGateway(
            folder, List.of(), "reelhouse.max-message-size=2MB", "reelhouse.request-budget=2MB");
    client = WebClient.builder("h2c://" + gateway.address()).responseTimeoutMillis(0).build();
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        CLOUD + "Version",
        CLOUD + "FetchChunks",
        "/arrow.flight.protocol.FlightService/DoPut",
        "/api/v2/tenants"
      })
  void aLargeRequestIsRefusedOnlyWhileAnotherHasTheMemory(String path) throws InterruptedException {
    HttpRequestWriter holder = HttpRequest.streaming(headers(CLOUD + "Version"));
    var _ = client.execute(holder).aggregate();
    // The prefix may arrive in pieces.
    holder.write(HttpData.wrap(message(LARGE), 0, 2));
    holder.write(HttpData.wrap(message(LARGE), 2, 10));
    awaitUsed(LARGE);
    // A holder that stalled would lose its memory.
    Runnable sendByte =
        () -> {
          boolean _ = holder.tryWrite(HttpData.wrap(new byte[1]));
        };
    var trickle =
        ForkJoinPool.commonPool().scheduleWithFixedDelay(sendByte, 0, 100, TimeUnit.MILLISECONDS);

    assertThat(send(path, LARGE)).contains(REFUSAL);
    assertThat(send(path, 100)).doesNotContain(REFUSAL);
    assertThat(send(path, 400_000)).doesNotContain(REFUSAL);

    trickle.cancel(false);
    holder.abort();
    awaitUsed(0);
    assertThat(send(path, LARGE)).doesNotContain(REFUSAL);
    awaitUsed(0);
  }

  private static String send(String path, int size) {
    AggregatedHttpResponse response =
        client.execute(headers(path), message(size)).aggregate().join();
    return response.headers() + " " + response.trailers() + " " + response.contentUtf8();
  }

  private static RequestHeaders headers(String path) {
    return RequestHeaders.of(
        HttpMethod.POST,
        path,
        "content-type",
        path.startsWith("/api") ? "application/json" : "application/grpc");
  }

  private static byte[] message(int size) {
    return ByteBuffer.allocate(5 + size).putInt(1, size).array();
  }

  private static void awaitUsed(long bytes) throws InterruptedException {
    while (gateway.bean(MeterRegistry.class).get("reelhouse.request.buffered.bytes").gauge().value()
        != bytes) {
      Thread.sleep(5);
    }
  }
}
