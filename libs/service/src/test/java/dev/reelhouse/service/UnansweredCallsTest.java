package dev.reelhouse.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.collect.Iterators;
import com.google.common.util.concurrent.Uninterruptibles;
import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.rows.CollectRowsCall;
import dev.reelhouse.proto.rows.LayerIndex;
import dev.reelhouse.proto.rows.PutRowsCall;
import dev.reelhouse.proto.rows.PutRowsReport;
import dev.reelhouse.proto.rows.ReadLayerIndexesCall;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ClientInterceptors;
import io.grpc.ClientInterceptors.CheckedForwardingClientCall;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.inprocess.InProcessChannelBuilder;
import io.grpc.inprocess.InProcessServerBuilder;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.netty.NettyServerBuilder;
import io.netty.handler.codec.http2.Http2Error;
import io.netty.handler.codec.http2.Http2Exception;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.channels.ClosedChannelException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.Parameter;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/** A call to another service ends, and is reported as safe to repeat only if it is. */
@ParameterizedClass
@ValueSource(booleans = {false, true})
class UnansweredCallsTest {
  private static final Duration LONGEST_WAIT = Duration.ofMinutes(30);

  @Parameter boolean inProcess;

  private final InternalDeadlines deadlines = new InternalDeadlines(LONGEST_WAIT);
  private final CountDownLatch working = new CountDownLatch(1);
  private final CountDownLatch testEnded = new CountDownLatch(1);
  private volatile Runnable work = () -> {};
  private volatile boolean takesRows = true;
  private long nowNanos;
  private Server server;
  private ManagedChannel connection;
  private Channel channel;

  @BeforeEach
  void start() throws IOException {
    ServerServiceDefinition service =
        new Rpcs(RowsServiceGrpc.getServiceDescriptor())
                .upload(
                    RowsServiceGrpc.getPutRowsMethod(),
                    calls -> {
                      int rows = takesRows ? Iterators.size(calls) : 0;
                      work.run();
                      return PutRowsReport.newBuilder().setRows(rows).build();
                    })
                .stream(RowsServiceGrpc.getCollectRowsMethod(), (_, _) -> work.run())
                .stream(
                    RowsServiceGrpc.getReadLayerIndexesMethod(),
                    (_, replies) -> {
                      work.run();
                      Stream.generate(LayerIndex::getDefaultInstance)
                          .limit(5)
                          .forEach(replies::send);
                    })
                .refuseTheRest()
                .build();
    if (inProcess) {
      String name = InProcessServerBuilder.generateName();
      server = InProcessServerBuilder.forName(name).addService(service).build().start();
      connection = InProcessChannelBuilder.forName(name).build();
    } else {
      var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
      server = NettyServerBuilder.forAddress(address).addService(service).build().start();
      connection =
          NettyChannelBuilder.forAddress(server.getListenSockets().getFirst())
              .usePlaintext()
              .build();
    }
    channel = ClientInterceptors.intercept(connection, deadlines, new UnknownOutcomes());
  }

  @AfterEach
  void stop() {
    testEnded.countDown();
    connection.shutdownNow();
    server.shutdownNow();
  }

  @Test
  void aServiceThatIsLostLeavesTheOutcomeOfAStreamedWriteUnknown() {
    work = this::die;
    assertFails(this::streamedWrite, Status.Code.UNKNOWN);
  }

  @Test
  void andThatOfAUnaryWrite() {
    work = this::die;
    assertFails(this::unaryWrite, Status.Code.UNKNOWN);
  }

  @Test
  void aReadWhoseServiceIsLostMayBeRepeated() {
    work = this::die;
    assertThatThrownBy(() -> read().hasNext())
        .extracting(e -> Status.fromThrowable(e).getCode())
        .isIn(Status.Code.UNAVAILABLE, Status.Code.CANCELLED);
  }

  @Test
  void soMayOneWhoseConnectionClosesWhileItIsSent() {
    for (Status made :
        List.of(
            Status.UNKNOWN.withCause(new ClosedChannelException()),
            Status.INTERNAL.withCause(new Http2Exception(Http2Error.STREAM_CLOSED)))) {
      channel =
          ClientInterceptors.intercept(connection, closingWith(made), new BrokenConnections());
      assertFails(() -> read().forEachRemaining(_ -> {}), Status.Code.UNAVAILABLE);
    }
    channel =
        ClientInterceptors.intercept(
            connection, closingWith(Status.UNKNOWN), new BrokenConnections());
    assertFails(() -> read().forEachRemaining(_ -> {}), Status.Code.UNKNOWN);
  }

  @Test
  void aFailureThatTheServiceReportsIsPassedOn() {
    work =
        () -> {
          throw new ReelhouseException(ErrorCode.DATABASE_FAILURE, "Nothing was committed");
        };
    assertFails(this::streamedWrite, Status.Code.UNAVAILABLE);
    assertFails(this::unaryWrite, Status.Code.UNAVAILABLE);
  }

  @Test
  void aServiceThatWasNeverReachedIsUnavailable() throws InterruptedException {
    server.shutdownNow().awaitTermination();
    assertFails(this::streamedWrite, Status.Code.UNAVAILABLE);
    assertFails(this::unaryWrite, Status.Code.UNAVAILABLE);
  }

  @Test
  void aCommitThatHangsEndsAsUnknown() {
    work = this::hang;
    assertFails(() -> whileTimeFlies(this::streamedWrite), Status.Code.UNKNOWN);
  }

  @Test
  void aWriteThatIsNotTakenEndsAndHasNotLanded() {
    work = this::hang;
    takesRows = false;
    var part = PutRowsCall.newBuilder().setMessages(ByteString.copyFrom(new byte[1 << 16])).build();
    assertFails(
        () -> whileTimeFlies(() -> send(Iterators.cycle(part))), Status.Code.DEADLINE_EXCEEDED);
  }

  @Test
  void aReadThatHangsEnds() {
    work = this::hang;
    assertFails(
        () -> whileTimeFlies(() -> read().forEachRemaining(_ -> {})),
        Status.Code.DEADLINE_EXCEEDED);
  }

  @Test
  void aSlowReaderIsNoFaultOfTheService() {
    Iterator<LayerIndex> replies = read();
    assertThat(replies.hasNext()).isTrue();
    for (int i = 0; i < 5; i++) {
      passTheLongestWait();
    }
    assertThat(Iterators.size(replies)).isEqualTo(5);
  }

  /** The moment in which Netty fails a write is too short to hit with a real connection. */
  private static ClientInterceptor closingWith(Status status) {
    return new ClientInterceptor() {
      @Override
      public <Q, R> ClientCall<Q, R> interceptCall(
          MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
        return new CheckedForwardingClientCall<>(next.newCall(method, options)) {
          @Override
          protected void checkedStart(Listener<R> listener, Metadata headers)
              throws StatusException {
            throw status.asException();
          }
        };
      }
    };
  }

  private void die() {
    server.shutdownNow();
    hang();
  }

  private void hang() {
    working.countDown();
    Uninterruptibles.awaitUninterruptibly(testEnded);
  }

  private void whileTimeFlies(Runnable call) {
    CompletableFuture<Void> ended =
        CompletableFuture.runAsync(call, task -> Thread.ofPlatform().start(task));
    Uninterruptibles.awaitUninterruptibly(working);
    while (!ended.isDone()) {
      passTheLongestWait();
      Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(10));
    }
    ended.join();
  }

  private void passTheLongestWait() {
    nowNanos += LONGEST_WAIT.toNanos();
    deadlines.endOverdue(nowNanos);
  }

  private static void assertFails(Runnable call, Status.Code code) {
    assertThatThrownBy(call::run)
        .extracting(e -> Status.fromThrowable(e).getCode())
        .isEqualTo(code);
  }

  private void streamedWrite() {
    send(List.of(PutRowsCall.getDefaultInstance()).iterator());
  }

  private void send(Iterator<PutRowsCall> calls) {
    ClientStreams.send(channel, RowsServiceGrpc.getPutRowsMethod(), calls);
  }

  private void unaryWrite() {
    var _ =
        RowsServiceGrpc.newBlockingStub(channel).collectRows(CollectRowsCall.getDefaultInstance());
  }

  private Iterator<LayerIndex> read() {
    return RowsServiceGrpc.newBlockingStub(channel)
        .readLayerIndexes(ReadLayerIndexesCall.getDefaultInstance());
  }
}
