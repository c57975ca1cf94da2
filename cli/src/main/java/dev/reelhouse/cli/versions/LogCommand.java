package dev.reelhouse.cli.versions;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.proto.versions.DatasetHistory;
import dev.reelhouse.proto.versions.DatasetRevision;
import dev.reelhouse.proto.versions.ForkLink;
import dev.reelhouse.proto.versions.GetHistoryRequest;
import dev.reelhouse.service.Protos;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Shows a dataset's revisions and lineage. */
@Command(
    name = "log",
    description =
        "List a dataset's revisions, newest first, and its lineage; or a table's versions.",
    footer = {"  reelhouse log episodes", "  reelhouse log episodes --limit 1000 --json"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class LogCommand implements Runnable {
  @Mixin ClientOptions options;

  @Parameters(paramLabel = "ENTRY")
  String dataset;

  @Option(
      names = "--limit",
      paramLabel = "N",
      defaultValue = "100",
      description = "List this many revisions (default: 100).")
  int limit;

  @Option(
      names = "--before",
      paramLabel = "REVISION",
      description = "List only the revisions before this one.")
  @Nullable Long before;

  @Override
  public void run() {
    GetHistoryRequest.Builder request =
        GetHistoryRequest.newBuilder().setDataset(dataset).setLimit(limit);
    Optional.ofNullable(before).ifPresent(request::setBefore);
    DatasetHistory history;
    try (Client client = options.connect()) {
      history = client.versions().getHistory(request.build());
    }
    Output output = options.output();
    List<Map<String, @Nullable Object>> revisions =
        history.getRevisionsList().stream().map(LogCommand::describe).toList();
    if (output.isJson()) {
      output.fields(
          Output.row(
              "head", history.getHead(),
              "oldest", history.getOldest(),
              "frozen", history.getFrozen(),
              "ancestors", history.getAncestorsList().stream().map(LogCommand::describe).toList(),
              "forks", history.getForksList().stream().map(LogCommand::describe).toList(),
              "revisions", revisions));
      return;
    }
    output.table(revisions);
    if (history.getHead() == 0) {
      output.note("No revisions yet.");
    } else if (!revisions.isEmpty()) {
      long last = history.getRevisionsList().getLast().getRevision();
      if (last > Math.max(1, history.getOldest())) {
        output.note("For older revisions, add --before " + last);
      }
    }
    if (history.getFrozen()) {
      output.note("Frozen.");
    }
    String lead = "Forked from ";
    for (ForkLink link : history.getAncestorsList()) {
      output.note(
          lead
              + (link.getDataset().isEmpty()
                  ? "a dataset that this token does not reach"
                  : sentence(link)));
      lead = "  which was forked from ";
    }
    history.getForksList().forEach(link -> output.note("Has the fork " + sentence(link)));
  }

  private static String sentence(ForkLink link) {
    return "'%s'%s at revision %d%s%s"
        .formatted(
            link.getDataset(),
            link.getDeleted() ? " (deleted)" : "",
            link.getRevision(),
            link.getListedSegments() == 0
                ? ""
                : ", with " + link.getListedSegments() + " listed segments",
            link.getWhere().isEmpty() ? "" : ", where " + link.getWhere());
  }

  private static Map<String, @Nullable Object> describe(DatasetRevision revision) {
    if (revision.hasRows()) {
      return Output.row(
          "revision", revision.getRevision(),
          "time", Nanos.toInstant(Protos.nanos(revision.getTime())),
          "change", revision.getChange().isEmpty() ? null : revision.getChange(),
          "rows", revision.getRows());
    }
    return Output.row(
        "revision", revision.getRevision(),
        "time", Nanos.toInstant(Protos.nanos(revision.getTime())),
        "user", revision.getUser().isEmpty() ? null : revision.getUser(),
        "change", revision.getChange(),
        "added", revision.getLayersAdded(),
        "removed", revision.getLayersRemoved());
  }

  private static Map<String, @Nullable Object> describe(ForkLink link) {
    return link.getDataset().isEmpty()
        ? Output.row("dataset", null)
        : Output.row(
            "dataset", link.getDataset(),
            "deleted", link.getDeleted(),
            "revision", link.getRevision(),
            "where", link.getWhere(),
            "listed_segments", link.getListedSegments(),
            "time", Nanos.toInstant(Protos.nanos(link.getTime())),
            "user", link.getUser().isEmpty() ? null : link.getUser());
  }
}
