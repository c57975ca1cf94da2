package dev.reelhouse.cli.client;

import dev.reelhouse.cli.output.Output;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** A dataset, and which of its segments a command is about. */
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class SegmentOptions {
  @Parameters(index = "0", paramLabel = "DATASET")
  String dataset;

  @Option(
      names = "--segment",
      paramLabel = "ID",
      description = "Only this segment. May be repeated.")
  @Nullable List<String> segments;

  @Option(
      names = "--where",
      paramLabel = "FILTER",
      description = "Only segments whose properties pass this filter.")
  @Nullable String where;

  /** A Flight command with these keys and some more, given as name, value, name, value. */
  public Map<String, @Nullable Object> command(@Nullable Object... more) {
    Map<String, @Nullable Object> command =
        Output.row("dataset", dataset, "segments", segments, "where", where);
    command.putAll(Output.row(more));
    return command;
  }
}
