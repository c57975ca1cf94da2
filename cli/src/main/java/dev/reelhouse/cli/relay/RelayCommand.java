package dev.reelhouse.cli.relay;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.gateway.live.StreamBatcher;
import dev.reelhouse.proto.sdk.MessageProxyServiceGrpc;
import dev.reelhouse.service.Rpcs;
import io.grpc.InsecureServerCredentials;
import io.grpc.Metadata;
import io.grpc.Server;
import io.grpc.ServerStreamTracer;
import io.grpc.Status;
import io.grpc.okhttp.OkHttpServerBuilder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import org.springframework.util.unit.DataSize;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Takes the SDK's streams on loopback, spools them, and forwards them with a token. */
@Command(
    name = "relay",
    description =
        "Take live streams from the SDK on this machine, and forward them through outages.",
    footer = "  reelhouse relay --url rerun://reelhouse.example.com --dataset fleet",
    sortOptions = false,
    sortSynopsis = false)
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class RelayCommand implements Callable<Integer> {
  private static final int MAX_MESSAGE_BYTES = 128 << 20;
  private static final long BUFFER_BYTES = 8 << 20;

  @Spec CommandSpec spec;

  @Option(
      names = "--dataset",
      required = true,
      paramLabel = "NAME",
      description = "The dataset that gets every recording. It is made if it is missing.")
  String dataset;

  @Option(
      names = "--port",
      paramLabel = "PORT",
      description = "The loopback port to listen on (default: ${DEFAULT-VALUE}, as in the SDK).")
  int port = 9876;

  @Option(
      names = "--spool",
      paramLabel = "DIR",
      description = "Where data waits for the server (default: ~/.local/state/reelhouse/spool).")
  Path folder = Path.of(System.getProperty("user.home"), ".local/state/reelhouse/spool");

  @Option(
      names = "--spool-limit",
      paramLabel = "SIZE",
      description = "When the spool holds this much, senders wait (default: ${DEFAULT-VALUE}).")
  String limit = "4GB";

  @Option(
      names = "--resend",
      description = "Send the spool's refused batches again, into this --dataset.")
  boolean resend;

  @Mixin ClientOptions options;

  @Override
  public Integer call() throws IOException, InterruptedException {
    if (!limit.matches("[1-9]\\d{0,5}[KMGT]B")) {
      throw ReelhouseException.invalid("--spool-limit must be a size such as 500MB or 4GB");
    }
    if (port < 1 || port > 65535 || dataset.isEmpty()) {
      throw ReelhouseException.invalid("--port must be from 1 to 65535, and --dataset a name");
    }
    // Refuses a bad URL, token or certificate file before anything is taken in.
    String url;
    try (Client client = options.connect()) {
      url = client.url().toString();
    }
    long limitBytes = DataSize.parse(limit).toBytes();
    try (Spool spool = new Spool(folder, limitBytes, url, resend ? dataset : null)) {
      Forwarder forwarder = new Forwarder(spool, dataset, options::connect, this::log);
      Server server = listen(forwarder);
      try {
        log("Listening at rerun+http://127.0.0.1:%d/proxy".formatted(port));
        forwarder.run();
      } finally {
        server.shutdownNow();
      }
    }
    return 0;
  }

  private Server listen(Forwarder forwarder) {
    MemoryAccount memory = MemoryBudget.unlimited().account("live streams", BUFFER_BYTES);
    try {
      return OkHttpServerBuilder.forPort(
              new InetSocketAddress(InetAddress.getLoopbackAddress(), port),
              InsecureServerCredentials.create())
          .maxInboundMessageSize(MAX_MESSAGE_BYTES)
          .addStreamTracerFactory(new OversizeNotices())
          .addService(
              new Rpcs(MessageProxyServiceGrpc.getServiceDescriptor())
                  .async(
                      MessageProxyServiceGrpc.getWriteMessagesMethod(),
                      StreamBatcher.handler(memory, () -> forwarder::accept))
                  .build())
          .build()
          .start();
    } catch (IOException e) {
      throw ReelhouseException.invalid(
          "Cannot listen on port %d: %s".formatted(port, e.getMessage()));
    }
  }

  /** The transport resets such a stream, so the SDK cannot name the cause. */
  private final class OversizeNotices extends ServerStreamTracer.Factory {
    @Override
    public ServerStreamTracer newServerStreamTracer(String method, Metadata headers) {
      return new ServerStreamTracer() {
        @Override
        public void streamClosed(Status status) {
          if (status.getCode() == Status.Code.RESOURCE_EXHAUSTED) {
            log("A stream has ended, and what came before is kept. " + status.getDescription());
          }
        }
      };
    }
  }

  private void log(String line) {
    spec.commandLine().getErr().println(line);
    spec.commandLine().getErr().flush();
  }
}
