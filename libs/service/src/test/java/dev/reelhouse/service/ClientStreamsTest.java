package dev.reelhouse.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterators;
import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.rows.PutRowsCall;
import dev.reelhouse.proto.rows.PutRowsReport;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.Status;
import io.grpc.inprocess.InProcessChannelBuilder;
import io.grpc.inprocess.InProcessServerBuilder;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** A write is reported as safe to repeat only if it cannot have landed. */
class ClientStreamsTest {
  private final CountDownLatch testEnded = new CountDownLatch(1);
  private volatile Runnable commit;
  private Server server;
  private ManagedChannel channel;

  @BeforeEach
  void start() throws IOException {
    Rpcs rpcs =
        new Rpcs(RowsServiceGrpc.getServiceDescriptor())
            .upload(
                RowsServiceGrpc.getPutRowsMethod(),
                calls -> {
                  int rows = Iterators.size(calls);
                  commit.run();
                  return PutRowsReport.newBuilder().setRows(rows).build();
                });
    server =
        NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
            .addService(rpcs.refuseTheRest().build())
            .build()
            .start();
    channel =
        NettyChannelBuilder.forAddress(server.getListenSockets().getFirst()).usePlaintext().build();
  }

  @AfterEach
  void stop() {
    testEnded.countDown();
    channel.shutdownNow();
    server.shutdownNow();
  }

  @Test
  void aServiceThatIsLostInItsCommitLeavesTheOutcomeUnknown() {
    commit =
        () -> {
          server.shutdownNow();
          Uninterruptibles.awaitUninterruptibly(testEnded);
        };
    assertThatThrownBy(this::write)
        .isInstanceOfSatisfying(
            ReelhouseException.class,
            e -> assertThat(e.code()).isEqualTo(ErrorCode.COMMIT_OUTCOME_UNKNOWN));
  }

  @Test
  void aFailureThatTheServiceReportsIsPassedOn() {
    commit = ClientStreamsTest::failInTheDatabase;
    assertUnavailable();
  }

  @Test
  void soIsOneFromAServiceInThisProcess() throws IOException {
    var services = server.getServices();
    channel.shutdownNow();
    server.shutdownNow();
    String name = InProcessServerBuilder.generateName();
    server = InProcessServerBuilder.forName(name).addServices(services).build().start();
    channel = InProcessChannelBuilder.forName(name).build();
    commit = ClientStreamsTest::failInTheDatabase;
    assertUnavailable();
  }

  @Test
  void aServiceThatWasNeverReachedIsUnavailable() throws InterruptedException {
    server.shutdownNow().awaitTermination();
    assertUnavailable();
  }

  private static void failInTheDatabase() {
    throw new ReelhouseException(ErrorCode.DATABASE_FAILURE, "Nothing was committed");
  }

  private void assertUnavailable() {
    assertThatThrownBy(this::write)
        .extracting(e -> Status.fromThrowable(e).getCode())
        .isEqualTo(Status.Code.UNAVAILABLE);
  }

  private void write() {
    ClientStreams.send(
        channel,
        RowsServiceGrpc.getPutRowsMethod(),
        List.of(PutRowsCall.getDefaultInstance()).iterator());
  }
}
