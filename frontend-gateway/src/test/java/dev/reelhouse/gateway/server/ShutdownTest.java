package dev.reelhouse.gateway.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.common.util.concurrent.Uninterruptibles;
import com.linecorp.armeria.client.WebClient;
import com.linecorp.armeria.common.ClosedSessionException;
import dev.reelhouse.gateway.TestGateway;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.collections.CollectionServiceGrpc;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.ServiceDescriptor;
import io.grpc.Status;
import io.grpc.netty.NettyChannelBuilder;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What callers see when a gateway stops while the services behind it are still at work. */
class ShutdownTest {
  private final Semaphore arrived = new Semaphore(0);
  private final CountDownLatch testEnded = new CountDownLatch(1);

  @Test
  void onlyAReadIsToldToTryAgain(@TempDir Path folder) throws Exception {
    List<Object> services =
        List.of(
            hanging(CatalogServiceGrpc.getServiceDescriptor()),
            hanging(CollectionServiceGrpc.getServiceDescriptor()));
    try (var gateway =
        new TestGateway(
            folder, services, "reelhouse.drain-timeout=200ms", "reelhouse.auth.enabled=false")) {
      ManagedChannel channel =
          NettyChannelBuilder.forTarget(gateway.address()).usePlaintext().build();
      try {
        var redap = RerunCloudServiceGrpc.newFutureStub(channel);
        var read = redap.findEntries(FindEntriesRequest.getDefaultInstance());
        var write =
            redap.createDatasetEntry(CreateDatasetEntryRequest.newBuilder().setName("a").build());
        var httpWrite =
            WebClient.of("h1c://" + gateway.address())
                .prepare()
                .post("/api/v2/tenants")
                .contentJson(Map.of("name", "team"))
                .execute()
                .aggregate();
        assertThat(arrived.tryAcquire(3, 1, TimeUnit.MINUTES)).isTrue();

        gateway.bean(PublicServer.class).stop();

        assertThat(failure(write).getDescription()).contains("may have landed");
        assertThat(failure(write).getCode()).isEqualTo(Status.Code.UNKNOWN);
        assertThat(failure(read).getCode()).isEqualTo(Status.Code.UNAVAILABLE);
        assertThat(catchThrowable(httpWrite::get)).hasCauseInstanceOf(ClosedSessionException.class);
      } finally {
        testEnded.countDown();
        channel.shutdownNow();
      }
    }
  }

  private static Status failure(Future<?> call) {
    return Status.fromThrowable(catchThrowable(() -> call.get(1, TimeUnit.MINUTES)));
  }

  private BindableService hanging(ServiceDescriptor service) {
    Rpcs rpcs = new Rpcs(service);
    for (MethodDescriptor<?, ?> method : service.getMethods()) {
      rpcs.stream(
          method,
          (_, _) -> {
            arrived.release();
            Uninterruptibles.awaitUninterruptibly(testEnded);
          });
    }
    return rpcs::build;
  }
}
