package dev.reelhouse.cli.relay;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ServerUrl;
import dev.reelhouse.proto.live.LiveBatch;
import dev.reelhouse.proto.live.LiveReceipt;
import dev.reelhouse.proto.live.LiveServiceGrpc;
import dev.reelhouse.proto.logmsg.LogMsg;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import io.grpc.InsecureServerCredentials;
import io.grpc.Server;
import io.grpc.Status;
import io.grpc.okhttp.OkHttpServerBuilder;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** A batch is named by its sender and its position, such as "1/0". */
@Timeout(120)
class ForwarderTest {
  private final Map<String, Status> failing = new ConcurrentHashMap<>();
  private final BlockingQueue<String> stored = new LinkedBlockingQueue<>();
  private Server server;
  @TempDir Path folder;

  @BeforeEach
  void startServer() throws IOException {
    server =
        OkHttpServerBuilder.forPort(
                new InetSocketAddress(InetAddress.ofLiteral("127.0.0.1"), 0),
                InsecureServerCredentials.create())
            .addService(
                new Rpcs(LiveServiceGrpc.getServiceDescriptor())
                    .duplex(LiveServiceGrpc.getSendBatchesMethod(), this::receive)
                    .build())
            .build()
            .start();
  }

  @AfterEach
  void stopServer() {
    server.shutdownNow();
  }

  @Test
  void aBatchThatKeepsFailingHoldsBackOnlyItsSender() throws Exception {
    failing.put("1/1", Status.INTERNAL);
    try (Relay relay = new Relay(null, "1/0", "1/1", "2/0", "1/2", "2/1")) {
      expect("1/0", "2/0", "2/1");
      relay.add("1/3", "3/0");
      expect("3/0");
      failing.clear();
      expect("1/1", "1/2", "1/3");
    }
  }

  @Test
  void nothingOvertakesARefusedBatchEvenAfterARestart() throws Exception {
    failing.put("1/1", Status.INVALID_ARGUMENT);
    try (Relay _ = new Relay(null, "1/0", "1/1", "2/0")) {
      expect("1/0", "2/0");
      awaitNoBatch();
    }
    failing.clear();
    try (Relay _ = new Relay(null, "1/2", "2/1")) {
      expect("2/1");
      awaitNoBatch();
    }
    try (Relay _ = new Relay("fleet")) {
      expect("1/1", "1/2");
    }
  }

  @Test
  void aDeniedDatasetOfAnEarlierStartKeepsNoBatchWaiting() throws Exception {
    try (Spool spool = new Spool(folder, 1 << 20, "here", null)) {
      spool.add(batch("1/0").toBuilder().setDataset("flete").build(), () -> {});
    }
    failing.put("1/0", Status.PERMISSION_DENIED);
    try (Relay _ = new Relay(null, "2/0")) {
      expect("2/0");
      awaitNoBatch();
    }
    failing.clear();
    try (Relay _ = new Relay("fleet")) {
      expect("1/0");
    }
  }

  @Test
  void aRefusedFileWithoutItsSenderInTheNameIsNotOvertaken() throws Exception {
    try (OutputStream out = Files.newOutputStream(folder.resolve("0".repeat(19) + ".refused"))) {
      BatchFile.write(batch("1/0"), out);
    }
    try (Relay _ = new Relay(null, "1/1", "2/0")) {
      expect("2/0");
      awaitNoBatch();
    }
    try (Relay _ = new Relay("fleet")) {
      expect("1/0", "1/1");
    }
  }

  @Test
  void aSenderWaitsOutAFullSpoolAndAFailingDisk() throws Exception {
    Path home = folder.resolve("spool");
    BlockingQueue<String> log = new LinkedBlockingQueue<>();
    try (Spool spool = new Spool(home, 1, "here", null);
        ExecutorService thread = Executors.newSingleThreadExecutor()) {
      Path away = Files.move(home, folder.resolve("away"));
      var first = thread.submit(() -> forwarder(spool, log::add).accept(batch("1/0")));
      assertThat(log.take()).contains("Senders must wait", "Cannot write to the spool");
      Files.move(away, home);
      first.get();

      long number = requireNonNull(spool.findFrom(0));
      var second = thread.submit(() -> forwarder(spool, log::add).accept(batch("1/1")));
      assertThat(log.take()).contains("--spool-limit");
      assertThat(spool.read(number)).isEqualTo(batch("1/0"));
      spool.remove(number);
      second.get();
      assertThat(spool.read(number + 1)).isEqualTo(batch("1/1"));
    }
  }

  @Test
  void aDamagedBatchIsLeftOut() throws Exception {
    try (Spool spool = new Spool(folder, 1 << 20, "here", null)) {
      spool.add(batch("1/0"), () -> {});
    }
    Path file = folder.resolve("0".repeat(19) + ".batch");
    byte[] bytes = Files.readAllBytes(file);
    bytes[bytes.length - 3] ^= 1;
    Files.write(file, bytes);
    try (Relay _ = new Relay(null, "1/1")) {
      expect("1/1");
    }
    assertThat(folder.resolve("0".repeat(19) + ".damaged")).exists();
  }

  @Test
  void onlyAnEmptySpoolChangesItsServer() throws Exception {
    new Spool(folder, 1 << 20, "first", null).close();
    try (Spool spool = new Spool(folder, 1 << 20, "second", null)) {
      spool.add(batch("1/0"), () -> {});
    }
    assertThatThrownBy(() -> new Spool(folder, 1 << 20, "first", null))
        .hasMessageContaining("holds data for second, not for first");
    Files.delete(folder.resolve("server"));
    try (Spool spool = new Spool(folder, 1 << 20, "first", null)) {
      assertThat(spool.read(0)).isEqualTo(batch("1/0"));
    }
  }

  private Forwarder forwarder(Spool spool, Consumer<String> log) {
    ServerUrl url = new ServerUrl("127.0.0.1", server.getPort(), false);
    return new Forwarder(spool, "fleet", () -> new Client(url, "", null), log);
  }

  private void receive(Iterator<LiveBatch> batches, Replies<LiveReceipt> receipts) {
    batches.forEachRemaining(
        batch -> {
          String name = batch.getSender() + "/" + batch.getPosition();
          if (failing.get(name) instanceof Status failure) {
            throw failure.asRuntimeException();
          }
          stored.add(name);
          receipts.send(LiveReceipt.getDefaultInstance());
        });
  }

  private void expect(String... names) throws InterruptedException {
    for (String name : names) {
      assertThat(stored.poll(1, TimeUnit.MINUTES)).isEqualTo(name);
    }
  }

  /** A relay that stops before it has the receipt would send the batch again. */
  private void awaitNoBatch() throws InterruptedException {
    while (folder.toFile().list((_, name) -> name.endsWith(".batch")).length > 0) {
      Thread.sleep(10);
    }
  }

  private static LiveBatch batch(String name) {
    return LiveBatch.newBuilder()
        .setDataset("fleet")
        .setSender(name.charAt(0) - '0')
        .setPosition(name.charAt(2) - '0')
        .addMessages(LogMsg.getDefaultInstance())
        .build();
  }

  private final class Relay implements AutoCloseable {
    private final Spool spool;
    private final ExecutorService thread = Executors.newSingleThreadExecutor();

    Relay(String resendTo, String... batches) throws IOException, InterruptedException {
      spool = new Spool(folder, 1 << 20, "here", resendTo);
      add(batches);
      var _ =
          thread.submit(
              () -> {
                forwarder(spool, _ -> {}).run();
                return null;
              });
    }

    void add(String... batches) throws IOException, InterruptedException {
      for (String name : batches) {
        spool.add(batch(name), () -> {});
      }
    }

    @Override
    public void close() throws IOException {
      thread.shutdownNow();
      thread.close();
      spool.close();
    }
  }
}
