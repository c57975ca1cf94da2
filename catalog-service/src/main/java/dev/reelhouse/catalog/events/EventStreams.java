package dev.reelhouse.catalog.events;

import dev.reelhouse.catalog.CatalogEndpoints;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.cloud.EventKind;
import dev.reelhouse.proto.cloud.WatchEventsRequest;
import dev.reelhouse.proto.cloud.WatchEventsResponse;
import dev.reelhouse.service.GrpcErrors;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.Scope;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.context.event.EventListener;
import org.springframework.stereotype.Component;

/**
 * Serves {@code WatchEvents}. One thread polls the log for all subscribers. Each has a position in
 * the log, and gets its next page only when it has taken the last, so a slow one holds up nobody.
 */
@Component
final class EventStreams implements CatalogEndpoints {
  private static final long POLL_MILLIS = 100;
  private static final int MAX_SUBSCRIBERS = 10_000;

  private final EventLog log;
  private final Set<Subscriber> subscribers = ConcurrentHashMap.newKeySet();
  private final ScheduledExecutorService poller =
      Executors.newSingleThreadScheduledExecutor(
          Thread.ofPlatform().name("events").daemon().factory());
  private volatile boolean stopping;

  EventStreams(EventLog log) {
    this.log = log;
    var _ = poller.scheduleWithFixedDelay(this::poll, 0, POLL_MILLIS, TimeUnit.MILLISECONDS);
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.asyncStream(CatalogServiceGrpc.getWatchEventsMethod(), this::subscribe);
  }

  @EventListener(ContextClosedEvent.class)
  void stop() {
    stopping = true;
    poller.shutdown();
    endAll(stopped());
  }

  private void subscribe(WatchEventsRequest request, StreamObserver<WatchEventsResponse> replies) {
    if (subscribers.size() >= MAX_SUBSCRIBERS) {
      String message = MAX_SUBSCRIBERS + " event streams are already open";
      replies.onError(GrpcErrors.toStatus(new ReelhouseException(ErrorCode.BUSY, message)));
      return;
    }
    boolean wantsEntries =
        request.getKindsCount() == 0
            || request.getKindsList().stream().anyMatch(EventKind::hasEntry);
    Subscriber subscriber =
        new Subscriber(
            (ServerCallStreamObserver<WatchEventsResponse>) replies,
            wantsEntries ? Scope.current() : Scope.NONE);
    subscribers.add(subscriber);
    subscriber.replies.setOnCancelHandler(() -> subscribers.remove(subscriber));
    if (stopping) {
      subscriber.end(stopped());
    }
  }

  private void poll() {
    // A subscriber that comes later must start at a later head, or it would be sent past events.
    List<Subscriber> present = List.copyOf(subscribers);
    if (present.isEmpty()) {
      return;
    }
    try {
      long head = log.head();
      Map<Long, List<EventLog.Event>> pages = new HashMap<>();
      present.forEach(subscriber -> subscriber.catchUp(head, pages));
    } catch (RuntimeException failure) {
      endAll(GrpcErrors.toStatus(failure));
    }
  }

  private void endAll(StatusRuntimeException error) {
    subscribers.forEach(subscriber -> subscriber.end(error));
  }

  private static StatusRuntimeException stopped() {
    return Status.UNAVAILABLE.withDescription("The server is stopping").asRuntimeException();
  }

  private final class Subscriber {
    private static final long NOT_STARTED = -1;

    private final ServerCallStreamObserver<WatchEventsResponse> replies;
    private final Scope scope;
    private long position = NOT_STARTED;

    Subscriber(ServerCallStreamObserver<WatchEventsResponse> replies, Scope scope) {
      this.replies = replies;
      this.scope = scope;
    }

    /** {@code pages} holds what this poll has read, by the position that each page follows. */
    void catchUp(long head, Map<Long, List<EventLog.Event>> pages) {
      if (position == NOT_STARTED) {
        position = head;
        // An empty message tells the gateway that the subscription stands.
        send(WatchEventsResponse.getDefaultInstance());
      } else if (position < head && replies.isReady()) {
        try {
          List<EventLog.Event> page = pages.computeIfAbsent(position, log::after);
          page.stream()
              .filter(event -> scope.covers(event.name()))
              .forEach(event -> send(event.message()));
          position += page.size();
        } catch (ReelhouseException fellBehind) {
          end(GrpcErrors.toStatus(fellBehind));
        }
      }
    }

    private synchronized void send(WatchEventsResponse message) {
      if (subscribers.contains(this)) {
        replies.onNext(message);
      }
    }

    synchronized void end(StatusRuntimeException error) {
      if (subscribers.remove(this)) {
        replies.onError(error);
      }
    }
  }
}
