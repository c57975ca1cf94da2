package dev.reelhouse.cli.training;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The launcher runs this out of sight, so a fault in it would only show as a slow start. */
class TrainingRunTest {
  @Test
  void makesEveryCallAndStopsItsDatabase(@TempDir Path scratch) throws IOException {
    StringWriter output = new StringWriter();
    Path examples = Path.of("../examples/recordings");
    TrainingRun.run(
        scratch, examples, TrainingRun.likeAService(), 1, new PrintWriter(output, true));
    assertThat(output.toString())
        .contains("registered 4 recordings", "no new or changed files")
        .containsPattern("Found [1-9]");
    assertThat(scratch.resolve("data/postgres/data")).isDirectory();
    assertThat(scratch.resolve("data/postgres/data/postmaster.pid")).doesNotExist();
  }
}
