package dev.reelhouse.cli.export;

import dev.reelhouse.cli.output.Output;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that say what a LeRobot dataset is made of. */
final class LeRobotOptions {
  @Option(names = "--index", paramLabel = "TIMELINE", description = "lerobot: align on this.")
  @Nullable String index;

  @Option(names = "--fps", paramLabel = "N", description = "lerobot: rows a second.")
  @Nullable Integer fps;

  @Option(
      names = "--state",
      paramLabel = "COLUMN",
      description = "lerobot: numbers for observation.state. May be repeated.")
  List<String> state = new ArrayList<>();

  @Option(
      names = "--action",
      paramLabel = "COLUMN",
      description = "lerobot: numbers for action. May be repeated.")
  List<String> action = new ArrayList<>();

  @Option(
      names = "--camera",
      paramLabel = "NAME=ENTITY",
      description = "lerobot: video or images for observation.images.NAME. May be repeated.")
  Map<String, String> cameras = new LinkedHashMap<>();

  @Option(names = "--task", paramLabel = "TEXT", description = "lerobot: the task of every row.")
  @Nullable String task;

  @Option(
      names = "--task-column",
      paramLabel = "COLUMN",
      description = "lerobot: the text or property that has each row's task.")
  @Nullable String taskColumn;

  /** The flags that were given, by name. */
  Map<String, @Nullable Object> given() {
    Map<String, @Nullable Object> flags =
        Output.row("index", index, "fps", fps, "state", state, "action", action, "camera", cameras);
    flags.putAll(Output.row("task", task, "task-column", taskColumn));
    flags.values().removeIf(v -> v == null || v.equals(List.of()) || v.equals(Map.of()));
    return flags;
  }
}
