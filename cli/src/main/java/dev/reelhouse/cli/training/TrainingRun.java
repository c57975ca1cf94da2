package dev.reelhouse.cli.training;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.cli.Reelhouse;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ServerUrl;
import dev.reelhouse.cli.serve.DataFolder;
import dev.reelhouse.cli.serve.LocalServer;
import dev.reelhouse.cli.serve.NamedSource;
import dev.reelhouse.cli.serve.Preloader;
import dev.reelhouse.cli.warmup.Workload;
import dev.reelhouse.storage.Location;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/**
 * Starts a server and gives it the warm-up's calls, and searches, so that the JVM learns which
 * classes that takes and how their methods run.
 */
public final class TrainingRun {
  private static final String DATASET = "training";
  private static final int ROUNDS = 16;
  private static final int SEARCHES_PER_ROUND = 40;

  private TrainingRun() {}

  /** Takes {@code serve} or {@code service}, an empty scratch folder and a folder of recordings. */
  public static void main(String[] args) throws IOException {
    Reelhouse.commandLine(args[0]).parseArgs(args[0], "--help");
    Map<String, Object> settings = args[0].equals("service") ? likeAService() : Map.of();
    var out = new PrintWriter(System.out, true, UTF_8);
    run(Path.of(args[1]), Path.of(args[2]), settings, ROUNDS, out);
    System.exit(0);
  }

  static void run(
      Path scratch, Path recordings, Map<String, Object> more, int rounds, PrintWriter out)
      throws IOException {
    NamedSource examples = new NamedSource(DATASET, new Location.File(recordings));
    Path samples = scratch.resolve("samples").toAbsolutePath();
    Workload workload = new Workload(samples, () -> {});
    Map<String, Object> settings = new HashMap<>(more);
    settings.put("reelhouse.port", 0);
    settings.put("reelhouse.allow", List.of(examples.location(), new Location.File(samples)));
    settings.put("reelhouse.audit-file", scratch.resolve("audit.log").toString());
    // A start on a folder that is in use takes other paths than the first.
    serve(scratch, settings, server -> new Preloader(server.channels(), out).loadDataset(examples));
    serve(
        scratch,
        settings,
        server -> {
          new Preloader(server.channels(), out).loadDataset(examples);
          URI url = URI.create(server.openPort());
          try (var client =
              new Client(new ServerUrl(url.getHost(), url.getPort(), false), "", null)) {
            for (int round = 0; round < rounds; round++) {
              workload.useDatasets(client);
              workload.useTables(client);
              readExamples(url);
            }
            var search = new SearchTraining(url.getAuthority());
            out.println(
                "Found " + search.run(client.channel(), SEARCHES_PER_ROUND * rounds) + " hits");
          }
        });
  }

  /** A service has a management port, logs JSON, and calls the others over the network. */
  static Map<String, Object> likeAService() throws IOException {
    try (var socket = new ServerSocket(0, 1, InetAddress.ofLiteral("127.0.0.1"))) {
      String target = "127.0.0.1:" + socket.getLocalPort();
      return Map.of(
          "management.server.port",
          0,
          "logging.structured.format.console",
          "ecs",
          "spring.grpc.server.port",
          socket.getLocalPort(),
          "reelhouse.catalog-target",
          target,
          "reelhouse.registry-target",
          target);
    }
  }

  private static void serve(Path scratch, Map<String, Object> settings, Consumer<LocalServer> use) {
    try (DataFolder folder = DataFolder.open(scratch.resolve("data"));
        LocalServer server = new LocalServer(folder, null)) {
      server.start(settings);
      use.accept(server);
    }
  }

  /** Rerun's SDK wrote these, with kinds of data that the warm-up's own recordings lack. */
  private static void readExamples(URI url) {
    String[] args = {"query", DATASET, "--index=frame", "--fill-latest-at", "--url=" + url};
    if (Reelhouse.commandLine(args).setOut(new PrintWriter(Writer.nullWriter())).execute(args)
        != 0) {
      throw new IllegalStateException("Reading rows failed");
    }
  }
}
