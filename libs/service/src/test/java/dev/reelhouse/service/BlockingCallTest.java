package dev.reelhouse.service;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import com.google.protobuf.Int32Value;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ConnectivityState;
import io.grpc.Context;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.MethodDescriptor.MethodType;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import io.grpc.inprocess.InProcessChannelBuilder;
import io.grpc.inprocess.InProcessServerBuilder;
import io.grpc.protobuf.ProtoUtils;
import java.io.IOException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

@Timeout(120)
class BlockingCallTest {
  private OpenCalls openCalls = new OpenCalls(2, Duration.ofHours(1));
  private MethodDescriptor<Int32Value, Int32Value> method;
  private Server server;
  private ManagedChannel channel;

  @AfterEach
  void everyThreadIsGivenBack() {
    channel.shutdownNow();
    server.shutdownNow();
    await(() -> openCalls.count() == 0);
  }

  @Test
  void messagesKeepTheirOrderInBothDirections() throws IOException {
    serve(
        MethodType.BIDI_STREAMING, (requests, replies) -> requests.forEachRemaining(replies::send));
    Client client = new Client().take(Integer.MAX_VALUE);
    IntStream.range(0, 5000).forEach(client::send);

    assertThat(client.halfClose().code()).isEqualTo(Status.Code.OK);
    assertThat(client.replies).isEqualTo(IntStream.range(0, 5000).boxed().toList());
  }

  @Test
  void aHandlerSendsNoFasterThanItsClientTakes() throws IOException {
    AtomicInteger sent = serveEndlessly();
    Client client = new Client().send(0).halfClose().take(10);
    await(() -> client.replies.size() == 10);
    client.call.cancel("Enough", null);
    await(() -> openCalls.count() == 0);

    assertThat(sent.get()).isBetween(10, 11);
  }

  @Test
  void aStreamThatBreaksOffNeverLooksComplete() throws Exception {
    CompletableFuture<String> outcome = new CompletableFuture<>();
    serve(
        MethodType.CLIENT_STREAMING,
        (requests, _) -> {
          try {
            requests.forEachRemaining(_ -> {});
            outcome.complete("complete");
          } catch (ReelhouseException e) {
            outcome.complete(e.code().name());
          }
        });
    Client client = new Client().send(1);
    await(() -> openCalls.count() == 1);
    client.call.cancel("Broken", null);

    assertThat(outcome.get()).isEqualTo("CANCELLED");
  }

  @Test
  void aCallWithoutItsRequestIsRefused() throws IOException {
    serve(MethodType.UNARY, (requests, replies) -> replies.send(requests.next()));

    assertThat(new Client().halfClose().code()).isEqualTo(Status.Code.INVALID_ARGUMENT);
  }

  @Test
  void aBugGivesATraceIdAndNoDetail() throws IOException {
    serve(
        MethodType.UNARY,
        (_, _) -> {
          throw new StackOverflowError("private");
        });
    Status status = new Client().send(1).halfClose().status.join();

    assertThat(status.getCode()).isEqualTo(Status.Code.INTERNAL);
    assertThat(status.getDescription())
        .doesNotContain("private", "0".repeat(32))
        .containsPattern("trace [0-9a-f]{32}");
  }

  @Test
  void aWorkerRunsAnInProcessLookupItself() throws IOException {
    CompletableFuture<Thread> handler = new CompletableFuture<>();
    serve(
        MethodType.UNARY,
        (requests, replies) -> {
          handler.complete(Thread.currentThread());
          replies.send(requests.next());
        });
    Thread caller =
        CompletableFuture.supplyAsync(
                () -> {
                  assertThat(new Client().take(1).send(1).halfClose().code())
                      .isEqualTo(Status.Code.OK);
                  return Thread.currentThread();
                },
                Workers.pool())
            .join();

    assertThat(handler.join()).isSameAs(caller);
  }

  @Test
  void aCancelledCallCountsUntilItsHandlerReturns() throws IOException {
    CountDownLatch release = new CountDownLatch(1);
    serve(
        MethodType.UNARY,
        (requests, replies) -> {
          Uninterruptibles.awaitUninterruptibly(release);
          replies.send(requests.next());
        });
    for (int i = 0; i < 2; i++) {
      new Client().send(i).halfClose().call.cancel("Gone", null);
    }

    assertThat(new Client().send(2).halfClose().code()).isEqualTo(Status.Code.RESOURCE_EXHAUSTED);
    release.countDown();
    await(() -> openCalls.count() == 0);
    assertThat(new Client().take(1).send(3).halfClose().code()).isEqualTo(Status.Code.OK);
  }

  @Test
  void aNewCallTakesThePlaceOfTheLongestStalled() throws IOException {
    serveEndlessly();
    Client stalled = new Client().send(0).halfClose().take(1);
    Client slow = new Client().send(0).halfClose();
    await(
        () -> {
          int taken = slow.replies.size();
          slow.take(1);
          await(() -> slow.replies.size() > taken);
          return !new Client().send(0).halfClose().status.isDone();
        });

    assertThat(stalled.code()).isEqualTo(Status.Code.RESOURCE_EXHAUSTED);
    assertThat(stalled.status.join().getDescription()).contains("kept this call waiting");
    int taken = slow.replies.size();
    slow.take(100);
    await(() -> slow.replies.size() == taken + 100);
  }

  @Test
  void aWaitForTheClientEndsAndCancelsWhatTheHandlerStarted() throws Exception {
    openCalls = new OpenCalls(2, Duration.ofMillis(100));
    CountDownLatch cancelled = new CountDownLatch(1);
    serve(
        MethodType.CLIENT_STREAMING,
        (requests, _) -> {
          Context.current().addListener(_ -> cancelled.countDown(), Runnable::run);
          requests.next();
        });

    assertThat(new Client().code()).isEqualTo(Status.Code.DEADLINE_EXCEEDED);
    assertThat(cancelled.await(60, SECONDS)).isTrue();
  }

  private AtomicInteger serveEndlessly() throws IOException {
    AtomicInteger sent = new AtomicInteger();
    serve(
        MethodType.SERVER_STREAMING,
        (_, replies) -> {
          while (true) {
            replies.send(Int32Value.of(sent.get()));
            sent.incrementAndGet();
          }
        });
    return sent;
  }

  private void serve(MethodType type, BiConsumer<Iterator<Int32Value>, Replies<Int32Value>> handler)
      throws IOException {
    var numbers = ProtoUtils.marshaller(Int32Value.getDefaultInstance());
    method =
        MethodDescriptor.newBuilder(numbers, numbers)
            .setType(type)
            .setFullMethodName("Test/Call")
            .build();
    String name = InProcessServerBuilder.generateName();
    server =
        InProcessServerBuilder.forName(name)
            .directExecutor()
            .addService(
                ServerServiceDefinition.builder("Test")
                    .addMethod(
                        method,
                        (call, _) ->
                            BlockingCall.start(call, openCalls.addTo(Context.ROOT), true, handler))
                    .build())
            .build()
            .start();
    channel = InProcessChannelBuilder.forName(name).directExecutor().disableRetry().build();
    await(() -> channel.getState(true) == ConnectivityState.READY);
  }

  private static void await(BooleanSupplier condition) {
    long deadline = System.nanoTime() + SECONDS.toNanos(60);
    while (!condition.getAsBoolean()) {
      assertThat(System.nanoTime() - deadline).isNegative();
      Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(10));
    }
  }

  /** Takes only the replies that a test asks for. */
  private final class Client extends ClientCall.Listener<Int32Value> {
    final ClientCall<Int32Value, Int32Value> call = channel.newCall(method, CallOptions.DEFAULT);
    final List<Integer> replies = new CopyOnWriteArrayList<>();
    final CompletableFuture<Status> status = new CompletableFuture<>();

    Client() {
      call.start(this, new Metadata());
    }

    Client send(int number) {
      call.sendMessage(Int32Value.of(number));
      return this;
    }

    Client take(int count) {
      call.request(count);
      return this;
    }

    Client halfClose() {
      call.halfClose();
      return this;
    }

    Status.Code code() {
      return status.join().getCode();
    }

    @Override
    public void onMessage(Int32Value reply) {
      replies.add(reply.getValue());
    }

    @Override
    public void onClose(Status closed, Metadata trailers) {
      status.complete(closed);
    }
  }
}
