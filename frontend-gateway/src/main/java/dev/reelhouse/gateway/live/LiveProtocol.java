package dev.reelhouse.gateway.live;

import com.google.common.util.concurrent.Uninterruptibles;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.RequestHeaders;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.live.LiveBatch;
import dev.reelhouse.proto.live.LiveReceipt;
import dev.reelhouse.proto.live.LiveServiceGrpc;
import dev.reelhouse.proto.sdk.MessageProxyServiceGrpc;
import dev.reelhouse.service.DiskSpace;
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.Iterator;
import java.util.Set;
import java.util.function.Consumer;
import org.springframework.stereotype.Component;

/** Takes live streams: straight from the SDK, and in acknowledged batches from a relay. */
@Component
final class LiveProtocol implements PublicProtocol {
  private static final String USE_A_RELAY =
      "This server needs a token, and connect_grpc cannot send one. On the robot, run `reelhouse"
          + " relay --url SERVER --dataset NAME` with a token, and call connect_grpc() without a URL";

  private static final Set<Status.Code> MAY_PASS =
      Set.of(
          Status.Code.UNAVAILABLE,
          Status.Code.RESOURCE_EXHAUSTED,
          Status.Code.ABORTED,
          Status.Code.UNKNOWN,
          Status.Code.CANCELLED,
          Status.Code.DEADLINE_EXCEEDED);

  /** The SDK never reconnects, so its stream waits out a failure of the registry or of storage. */
  private static final Duration PATIENCE = Duration.ofMinutes(10);

  private static final Duration RETRY_PAUSE = Duration.ofMillis(500);

  private final Entries entries;
  private final InternalChannels channels;
  private final MemoryAccount memory;
  private final DiskSpace disk;

  LiveProtocol(Entries entries, InternalChannels channels, MemoryBudget budget, DiskSpace disk) {
    this.disk = disk;
    this.entries = entries;
    this.channels = channels;
    memory = budget.account("live streams", budget.workBytes() / 4);
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.grpc(
        new Rpcs(MessageProxyServiceGrpc.getServiceDescriptor())
            .async(
                MessageProxyServiceGrpc.getWriteMessagesMethod(),
                StreamBatcher.handler(memory, this::newStore))
            .build(),
        _ -> Rule.SEND);
    routes.grpc(
        new Rpcs(LiveServiceGrpc.getServiceDescriptor())
            .duplex(LiveServiceGrpc.getSendBatchesMethod(), this::receive)
            .build(),
        _ -> Rule.SEND);
  }

  @Override
  public HttpResponse errorResponse(RequestHeaders request, StatusRuntimeException error) {
    boolean isSdkWithoutToken =
        error.getStatus().getCode() == Status.Code.UNAUTHENTICATED
            && request.path().contains(MessageProxyServiceGrpc.SERVICE_NAME)
            && !request.contains("authorization");
    return PublicProtocol.super.errorResponse(
        request,
        isSdkWithoutToken
            ? Status.UNAUTHENTICATED.withDescription(USE_A_RELAY).asRuntimeException()
            : error);
  }

  private Consumer<LiveBatch> newStore() {
    BatchRouter router = new BatchRouter(entries, channels);
    return batch -> storePatiently(router, batch);
  }

  private void receive(Iterator<LiveBatch> batches, Replies<LiveReceipt> receipts) {
    BatchRouter router = new BatchRouter(entries, channels);
    batches.forEachRemaining(
        batch -> {
          store(router, batch);
          receipts.send(LiveReceipt.getDefaultInstance());
        });
  }

  private void storePatiently(BatchRouter router, LiveBatch batch) {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    while (true) {
      try {
        store(router, batch);
        return;
      } catch (StatusRuntimeException e) {
        if (!MAY_PASS.contains(e.getStatus().getCode()) || System.nanoTime() - deadline > 0) {
          throw e;
        }
        Uninterruptibles.sleepUninterruptibly(RETRY_PAUSE);
      }
    }
  }

  private void store(BatchRouter router, LiveBatch batch) {
    try {
      if (batch.getMessagesCount() > 0) {
        // The call may have been admitted days ago.
        disk.checkRoomToWrite();
      }
      router.store(batch);
    } catch (RuntimeException e) {
      StatusRuntimeException failure = GrpcErrors.toStatus(e);
      if (!MAY_PASS.contains(failure.getStatus().getCode())) {
        try {
          router.abandon(batch.getSender());
        } catch (StatusRuntimeException second) {
          // The stream is then committed once it has been silent for long enough.
          failure.addSuppressed(second);
        }
      }
      throw failure;
    }
  }
}
