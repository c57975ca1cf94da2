package dev.reelhouse.cli.training;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The launcher runs this out of sight, so a fault in it would only show as a slow start. */
class TrainingRunTest {
  @Test
  void registersTheExamplesOnceAndFetchesThemAfterARestart(@TempDir Path dataDir) {
    assertThat(run(dataDir))
        .contains("registered 4 recordings")
        .containsPattern("Fetched [1-9]")
        .containsPattern("Found [1-9]");
    assertThat(run(dataDir)).contains("no new or changed files").containsPattern("Fetched [1-9]");
    assertThat(dataDir.resolve("postgres/data/postmaster.pid")).doesNotExist();
  }

  private static String run(Path dataDir) {
    StringWriter output = new StringWriter();
    TrainingRun.run(dataDir, Path.of("../examples/recordings"), 20, new PrintWriter(output, true));
    return output.toString();
  }
}
