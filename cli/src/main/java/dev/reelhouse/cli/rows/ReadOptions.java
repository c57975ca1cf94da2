package dev.reelhouse.cli.rows;

import dev.reelhouse.cli.client.SegmentOptions;
import dev.reelhouse.cli.output.Output;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** What a command reads: segments, their entities, and the revision. */
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
final class ReadOptions {
  @Mixin SegmentOptions segments;

  @Option(names = "--revision", paramLabel = "N", description = "Read the dataset as it was then.")
  @Nullable Long revision;

  @Option(
      names = "--entity",
      paramLabel = "RULE",
      description = "Such as /a, /a/** or -/a/b. May be repeated.")
  @Nullable List<String> entities;

  /** A Flight command with these keys and some more, given as name, value, name, value. */
  Map<String, @Nullable Object> command(@Nullable Object... more) {
    Map<String, @Nullable Object> command = segments.command(more);
    command.putAll(Output.row("revision", revision, "entities", entities));
    return command;
  }
}
