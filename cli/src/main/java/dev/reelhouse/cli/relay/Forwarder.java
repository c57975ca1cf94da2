package dev.reelhouse.cli.relay;

import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.RateLimiter;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.live.LiveBatch;
import dev.reelhouse.proto.live.LiveReceipt;
import dev.reelhouse.proto.live.LiveServiceGrpc;
import io.grpc.CallOptions;
import io.grpc.Status;
import io.grpc.StatusException;
import io.grpc.stub.BlockingClientCall;
import io.grpc.stub.ClientCalls;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Sends the spool to the server in order, and removes each batch once it has its receipt. A batch
 * whose receipt is lost is sent again, and the server knows it by its sender and position.
 */
final class Forwarder {
  private static final Duration IDLE = Duration.ofSeconds(1);
  private static final Duration RETRY_PAUSE = Duration.ofSeconds(1);

  /** A network that drops packets gives no error, so a call that is silent is given up. */
  private static final long TIMEOUT_SECONDS = 60;

  /** A large batch gets time to cross a link as slow as this. */
  private static final long SLOWEST_BYTES_PER_SECOND = 10_000;

  /** These say nothing about the batch, so no other goes ahead of it. */
  private static final Set<Status.Code> OUTAGE =
      Set.of(
          Status.Code.UNAVAILABLE,
          Status.Code.CANCELLED,
          Status.Code.UNAUTHENTICATED,
          Status.Code.PERMISSION_DENIED);

  /** The dataset takes nothing from this token, or nothing at all. */
  private static final Set<Status.Code> DENIAL =
      Set.of(Status.Code.PERMISSION_DENIED, Status.Code.NOT_FOUND, Status.Code.FAILED_PRECONDITION);

  private final Spool spool;
  private final String dataset;
  private final Supplier<Client> connect;
  private final Consumer<String> log;
  private final Map<Long, LiveBatch> heartbeats = new ConcurrentHashMap<>();
  private final Map<Long, Status> refusals = new ConcurrentHashMap<>();
  private final Holds holds = new Holds();
  private final SmallHeap heap = new SmallHeap();
  private final RateLimiter waitNotices = RateLimiter.create(1.0 / 60);
  private String lastProblem = "";

  /** The batches before this one are held back. */
  private long cursor;

  Forwarder(Spool spool, String dataset, Supplier<Client> connect, Consumer<String> log) {
    this.dataset = dataset;
    this.spool = spool;
    this.connect = connect;
    this.log = log;
  }

  /** Queues a batch, or throws why the server refused an earlier one of its sender. */
  void accept(LiveBatch batch) {
    heap.collectIfGrown();
    if (batch.getMessagesCount() == 0 && !batch.getIsLast()) {
      heartbeats.put(batch.getSender(), batch);
    } else {
      addPatiently(batch.toBuilder().setDataset(dataset).build());
    }
    Status refusal = refusals.get(batch.getSender());
    if (refusal != null) {
      throw refusal.asRuntimeException();
    }
  }

  /** The SDK never reconnects, so its stream waits out a full disk as it does a full spool. */
  private void addPatiently(LiveBatch batch) {
    try {
      while (true) {
        try {
          spool.add(batch, () -> noteWait("The spool has reached --spool-limit"));
          return;
        } catch (IOException e) {
          noteWait("Cannot write to the spool: " + e.getMessage());
          Thread.sleep(RETRY_PAUSE);
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new ReelhouseException(ErrorCode.CANCELLED, "The relay is stopping", e);
    }
  }

  private void noteWait(String cause) {
    if (waitNotices.tryAcquire()) {
      log.accept("Senders must wait. " + cause);
    }
  }

  /** Forwards until the spool cannot be read. */
  void run() throws IOException, InterruptedException {
    while (true) {
      try (Client client = connect.get()) {
        forward(
            ClientCalls.blockingBidiStreamingCall(
                client.channel(), LiveServiceGrpc.getSendBatchesMethod(), CallOptions.DEFAULT));
      } catch (StatusException e) {
        String problem = describe(e.getStatus());
        if (!problem.equals(lastProblem)) {
          log.accept("Cannot forward, and will keep trying. " + problem);
        }
        lastProblem = problem;
        Thread.sleep(RETRY_PAUSE);
      }
    }
  }

  /** Returns when the server has ended the call by failing a batch. */
  private void forward(BlockingClientCall<LiveBatch, LiveReceipt> call)
      throws IOException, InterruptedException, StatusException {
    while (true) {
      heap.collectIfGrown();
      Long number = holds.findDue();
      if (number == null) {
        number = spool.awaitFrom(cursor, IDLE);
      }
      if (number != null && !forwardSpooled(call, number)) {
        return;
      }
      for (Long sender : List.copyOf(heartbeats.keySet())) {
        send(call, requireNonNull(heartbeats.remove(sender)));
      }
    }
  }

  /** Returns whether the call is still open. */
  private boolean forwardSpooled(BlockingClientCall<LiveBatch, LiveReceipt> call, long number)
      throws IOException, InterruptedException, StatusException {
    LiveBatch batch = spool.read(number);
    boolean isOpen = true;
    if (batch == null) {
      log.accept("A batch is damaged, and its rows are left out: " + spool.setAsideDamaged(number));
    } else if (spool.hasRefused(batch.getSender())) {
      var _ = spool.setAsideRefused(number, batch.getSender());
    } else if (holds.keepsBack(batch.getSender(), number)) {
      cursor = number + 1;
      return true;
    } else {
      try {
        boolean isBehind = batch.getIsBehind() || spool.findFrom(number + 1) != null;
        send(call, batch.toBuilder().setIsBehind(isBehind).build());
        spool.remove(number);
      } catch (StatusException e) {
        if (!isRefusal(batch, e.getStatus().getCode())) {
          holdOrThrow(batch.getSender(), number, e);
          return false;
        }
        refuse(batch.getSender(), number, e.getStatus());
        isOpen = false;
      }
    }
    if (holds.release(number)) {
      cursor = Math.min(cursor, number);
    }
    return isOpen;
  }

  /** A dataset that only an earlier start named must not keep the present one's batches waiting. */
  private boolean isRefusal(LiveBatch batch, Status.Code code) {
    return code == Status.Code.INVALID_ARGUMENT
        || (DENIAL.contains(code) && !batch.getDataset().equals(dataset));
  }

  private void holdOrThrow(long sender, long number, StatusException failure)
      throws StatusException {
    Status status = failure.getStatus();
    if (OUTAGE.contains(status.getCode())) {
      throw failure;
    }
    int failures = holds.noteFailure(sender, number);
    if (failures < Holds.FAILURES_TO_HOLD) {
      throw failure;
    }
    if (failures == Holds.FAILURES_TO_HOLD) {
      log.accept(
          "The server keeps failing a batch. Its stream waits and is tried again, and others go first. "
              + describe(status));
    }
  }

  private void refuse(long sender, long number, Status status) throws IOException {
    refusals.put(sender, status);
    log.accept(
        "The server ended a stream. %s. The rest of it stays in the spool for --resend, from %s"
            .formatted(status.getDescription(), spool.setAsideRefused(number, sender)));
  }

  private static String describe(Status status) {
    return status.getCode() + ": " + status.getDescription();
  }

  private void send(BlockingClientCall<LiveBatch, LiveReceipt> call, LiveBatch batch)
      throws InterruptedException, StatusException {
    long seconds = TIMEOUT_SECONDS + batch.getSerializedSize() / SLOWEST_BYTES_PER_SECOND;
    try {
      // If the call has ended, the read says why.
      boolean _ = call.write(batch, seconds, TimeUnit.SECONDS);
      if (call.read(seconds, TimeUnit.SECONDS) == null) {
        throw Status.UNAVAILABLE.withDescription("The server ended the call").asException();
      }
    } catch (TimeoutException e) {
      throw Status.UNAVAILABLE.withDescription("The server is silent").withCause(e).asException();
    }
    if (!lastProblem.isEmpty()) {
      log.accept("Forwarding again");
      lastProblem = "";
    }
  }
}
