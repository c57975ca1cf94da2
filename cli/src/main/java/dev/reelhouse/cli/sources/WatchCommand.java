package dev.reelhouse.cli.sources;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.FileProblem;
import dev.reelhouse.proto.versions.ListWatchesRequest;
import dev.reelhouse.proto.versions.VersionServiceGrpc;
import dev.reelhouse.proto.versions.WatchList;
import dev.reelhouse.proto.versions.WatchRequest;
import dev.reelhouse.proto.versions.WatchStatus;
import dev.reelhouse.service.Protos;
import dev.reelhouse.storage.Location;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Adds, removes and lists watches. */
@Command(
    name = "watch",
    description = "Have the server keep a dataset in step with a folder or bucket prefix.",
    footer = {
      "  reelhouse watch episodes s3://bucket/incoming",
      "  reelhouse watch episodes",
      "  reelhouse watch episodes s3://bucket/incoming --stop"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class WatchCommand implements Runnable {
  @Mixin ClientOptions options;

  @Parameters(index = "0", paramLabel = "DATASET")
  String dataset;

  @Parameters(
      index = "1",
      arity = "0..1",
      paramLabel = "PREFIX",
      description = "Leave it out to see the dataset's watches and their bad files.")
  @Nullable String prefix;

  @Option(
      names = "--layer",
      paramLabel = "NAME",
      description = "Register the files as this layer (default: base).")
  String layer = "";

  @Option(
      names = "--prune",
      description =
          "Unregister the files that disappear. If most go at once, wait for --confirm-prune.")
  boolean prune;

  @Option(
      names = "--confirm-prune",
      description = "Let the watch on PREFIX unregister the files that went at once.")
  boolean confirmPrune;

  @Mixin TopicOptions topics;

  @Option(names = "--stop", description = "Stop watching PREFIX. What is registered stays.")
  boolean stop;

  @Override
  public void run() {
    if (prefix == null && (stop || prune || !layer.isEmpty() || !topics.isEmpty())) {
      throw ReelhouseException.invalid("--layer, --topic, --prune and --stop need a PREFIX");
    }
    if (confirmPrune && (prefix == null || stop || prune || !layer.isEmpty())) {
      throw ReelhouseException.invalid(
          "--confirm-prune needs a PREFIX, and no other option of a watch");
    }
    List<WatchStatus> watches;
    try (Client client = options.connect()) {
      watches = call(client.versions()).getWatchesList();
    }
    Output output = options.output();
    output.table(watches.stream().map(watch -> describe(watch, output.isJson())).toList());
    for (WatchStatus watch : watches) {
      if (!watch.getError().isEmpty()) {
        output.note("Cannot watch " + watch.getPrefix() + ": " + watch.getError());
      }
      for (FileProblem problem : watch.getProblemsList()) {
        output.note(
            problem.getCause().endsWith(problem.getUrl())
                ? problem.getCause()
                : problem.getCause() + ": " + problem.getUrl());
      }
      if (watch.getHeld() > 0) {
        output.note(
            ("Not pruned: %s went at once from %s. If that was meant, confirm it with"
                    + " `reelhouse watch DATASET PREFIX --confirm-prune`")
                .formatted(Output.count(watch.getHeld(), "file"), watch.getPrefix()));
      }
    }
    if (watches.isEmpty()) {
      output.note("'" + dataset + "' has no watches");
    }
  }

  private WatchList call(VersionServiceGrpc.VersionServiceBlockingStub server) {
    if (prefix == null) {
      return server.listWatches(ListWatchesRequest.newBuilder().setDataset(dataset).build());
    }
    WatchRequest request =
        WatchRequest.newBuilder()
            .setDataset(dataset)
            .setPrefix(Location.ofPathOrUrl(prefix).toString())
            .setLayer(layer)
            .setPrune(prune)
            .setTopics(topics.patterns())
            .build();
    if (confirmPrune) {
      return server.confirmPrune(request);
    }
    return stop ? server.removeWatch(request) : server.addWatch(request);
  }

  private static Map<String, @Nullable Object> describe(WatchStatus watch, boolean withProblems) {
    Map<String, @Nullable Object> row =
        Output.row(
            "prefix",
            watch.getPrefix(),
            "layer",
            watch.getLayer(),
            "prune",
            watch.getPrune(),
            "checked",
            watch.hasCheckedAt() ? Nanos.toInstant(Protos.nanos(watch.getCheckedAt())) : null,
            "expires",
            watch.hasExpiresAt() ? Instant.ofEpochSecond(watch.getExpiresAt().getSeconds()) : null,
            "registered",
            watch.getRegistered(),
            "waiting",
            watch.getWaiting(),
            "failed",
            watch.getFailed(),
            "missing",
            watch.getMissing());
    if (withProblems) {
      row.put("held", watch.getHeld());
      row.put("error", watch.getError().isEmpty() ? null : watch.getError());
      row.put(
          "problems",
          watch.getProblemsList().stream()
              .map(problem -> Output.row("url", problem.getUrl(), "cause", problem.getCause()))
              .toList());
    }
    return row;
  }
}
