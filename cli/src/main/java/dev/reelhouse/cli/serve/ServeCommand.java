package dev.reelhouse.cli.serve;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AccessSettings;
import dev.reelhouse.storage.Location;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Turns the flags of {@code serve} into a running {@link LocalServer}. */
@Command(
    name = "serve",
    description = "Run the whole server in this process, with its own PostgreSQL.",
    footer = {
      "  reelhouse serve --dataset droid=recordings/",
      "  reelhouse serve --allow s3://bucket/episodes/ --auth"
    },
    sortOptions = false,
    sortSynopsis = false,
    abbreviateSynopsis = true)
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class ServeCommand implements Callable<Integer> {
  @Spec CommandSpec spec;

  @Option(
      names = "--host",
      paramLabel = "ADDRESS",
      description = "The address to listen on (default: ${DEFAULT-VALUE}).")
  String host = "127.0.0.1";

  @Option(
      names = {"-p", "--port"},
      paramLabel = "PORT",
      description = "The port of every protocol; 0 picks a free one (default: ${DEFAULT-VALUE}).")
  int port = 51234;

  @Option(
      names = {"-d", "--dataset"},
      paramLabel = "[NAME=]DIR",
      description = "Register the recordings below a folder or an s3:// prefix. Repeatable.")
  List<String> datasets = new ArrayList<>();

  @Option(
      names = {"-t", "--table"},
      paramLabel = "[NAME=]PATH",
      description = "Register a Lance table. Repeatable.")
  List<String> tables = new ArrayList<>();

  @Option(
      names = "--allow",
      paramLabel = "PATH_OR_URL",
      description =
          "Let clients register what lies under this root, besides the places named above"
              + " and, on loopback without tokens, the working directory. Repeatable.")
  List<String> allow = new ArrayList<>();

  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      description = "Where the server keeps its state (default: ${DEFAULT-VALUE}).")
  Path dataDir = Path.of(DataFolder.DEFAULT);

  @Option(
      names = "--storage",
      paramLabel = "PATH_OR_URL",
      description = "Where the server writes indexes and tables (default: in the data folder).")
  @Nullable String storage;

  @Option(names = "--direct-urls", description = "Let clients read chunks from S3 themselves.")
  boolean directUrls;

  @Option(
      names = "--cors-allow-origin",
      paramLabel = "PATTERN",
      description = "Let pages of this origin call the server; * matches anything. Repeatable.")
  List<String> origins = new ArrayList<>();

  @Option(
      names = "--management-port",
      paramLabel = "PORT",
      description = "Serve /actuator/health and /actuator/prometheus on this loopback port.")
  @Nullable Integer managementPort;

  @Mixin AccessOptions access;

  @Override
  public Integer call() throws InterruptedException {
    List<NamedSource> datasetSources = datasets.stream().map(NamedSource::parse).toList();
    List<NamedSource> tableSources = tables.stream().map(NamedSource::parse).toList();
    Map<String, Object> properties = properties();
    properties.put("reelhouse.allow", roots(datasetSources, tableSources));
    Location managed = storage == null ? null : Location.ofPathOrUrl(storage);
    PrintWriter out = spec.commandLine().getOut();
    try (DataFolder folder = DataFolder.open(dataDir);
        LocalServer server = new LocalServer(folder, managed)) {
      checkFree(host, port, "--port");
      if (managementPort != null) {
        checkFree("127.0.0.1", managementPort, "--management-port");
      }
      properties.putAll(access.properties(host, folder.path()));
      out.println("Starting Reelhouse in " + folder.path());
      Runtime.getRuntime().addShutdownHook(new Thread(server::close, "shutdown"));
      try {
        server.start(properties);
        Preloader preloader = new Preloader(server.channels(), out);
        datasetSources.forEach(preloader::loadDataset);
        tableSources.forEach(preloader::loadTable);
        String url = server.openPort();
        out.println("Reelhouse is serving at " + url);
        out.println("Its console is at " + url.substring("rerun+".length()) + "/");
        server.warmUp();
      } catch (RuntimeException e) {
        // A signal that stops the server while it starts is not a failure.
        if (!server.isClosed()) {
          throw e;
        }
      }
      Thread.currentThread().join();
    }
    return 0;
  }

  private Map<String, Object> properties() {
    Map<String, Object> properties = new HashMap<>();
    properties.put("reelhouse.host", host);
    properties.put("reelhouse.port", port);
    if (directUrls) {
      properties.put("reelhouse.direct-urls", true);
    }
    if (!origins.isEmpty()) {
      properties.put("reelhouse.cors-allow-origin", origins);
    }
    if (managementPort != null) {
      properties.put("management.server.port", managementPort);
    }
    return properties;
  }

  private List<Location> roots(List<NamedSource> datasetSources, List<NamedSource> tableSources) {
    boolean personal = !access.requiresTokens(host) && AccessSettings.isLoopback(host);
    Stream<String> workingDirectory = personal ? Stream.of(".") : Stream.empty();
    return Stream.concat(
            Stream.concat(workingDirectory, allow.stream()).map(Location::ofPathOrUrl),
            Stream.concat(datasetSources.stream(), tableSources.stream())
                .map(NamedSource::location))
        .toList();
  }

  /** The public port opens last, and a long registration should not end in this mistake. */
  private static void checkFree(String host, int port, String flag) {
    try {
      new ServerSocket(port, 1, InetAddress.getByName(host)).close();
    } catch (IOException | IllegalArgumentException e) {
      throw ReelhouseException.invalid(
          "Cannot listen on %s:%d (%s); check --host and %s"
              .formatted(host, port, e.getMessage(), flag));
    }
  }
}
