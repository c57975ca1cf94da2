package dev.reelhouse.service;

import io.grpc.Channel;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.ManagedChannelBuilder;
import io.grpc.inprocess.InProcessChannelBuilder;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.springframework.core.env.Environment;
import org.springframework.grpc.client.ChannelBuilderOptions;
import org.springframework.grpc.client.GrpcChannelFactory;
import org.springframework.scheduling.annotation.Scheduled;

/** Channels to the other services. Each is made once, and carries the shared secret. */
public final class InternalChannels {
  private static final String IN_PROCESS = "in-process:";

  private final GrpcChannelFactory factory;
  private final InternalCalls calls;
  private final CallSettings settings;
  private final Environment environment;
  private final InternalDeadlines deadlines;
  private final Map<String, ManagedChannel> channels = new ConcurrentHashMap<>();

  InternalChannels(
      GrpcChannelFactory factory,
      InternalCalls calls,
      CallSettings settings,
      Environment environment) {
    this.settings = settings;
    this.factory = factory;
    this.calls = calls;
    this.environment = environment;
    deadlines = new InternalDeadlines(settings.answerTimeout());
  }

  public Channel catalog() {
    return channels.computeIfAbsent("reelhouse.catalog-target", this::open);
  }

  public Channel registry() {
    return channels.computeIfAbsent("reelhouse.registry-target", this::open);
  }

  /** gRPC waits longer after each failure, and would miss a service's return by two minutes. */
  @Scheduled(fixedDelayString = "1s")
  void reconnect() {
    for (ManagedChannel channel : channels.values()) {
      if (channel.getState(false) == ConnectivityState.TRANSIENT_FAILURE) {
        channel.resetConnectBackoff();
      }
    }
  }

  @Scheduled(fixedDelayString = "1s")
  void endOverdueCalls() {
    deadlines.endOverdue(System.nanoTime());
  }

  private ManagedChannel open(String property) {
    String target = Required.setting(environment.getProperty(property), property);
    return factory.createChannel(
        target.startsWith(IN_PROCESS) ? target : "dns:///" + target,
        ChannelBuilderOptions.defaults()
            .withInterceptors(
                List.of(calls, deadlines, new UnknownOutcomes(), new BrokenConnections()))
            .withShutdownGracePeriod(Duration.ZERO)
            .withCustomizer(this::configure));
  }

  private void configure(String target, ManagedChannelBuilder<?> channel) {
    if (channel instanceof InProcessChannelBuilder) {
      // No connection can break here, and being ready for a retry costs every call.
      channel.disableRetry();
      return;
    }
    channel
        .defaultLoadBalancingPolicy("round_robin")
        .maxInboundMessageSize(Integer.MAX_VALUE)
        .maxInboundMetadataSize(64 << 10)
        // gRPC pings no more often than this. Without calls too, since it also ends a handshake.
        .keepAliveTime(10, TimeUnit.SECONDS)
        .keepAliveTimeout(settings.silenceTimeout().toMillis(), TimeUnit.MILLISECONDS)
        .keepAliveWithoutCalls(true);
  }
}
