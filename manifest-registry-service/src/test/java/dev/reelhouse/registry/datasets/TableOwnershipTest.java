package dev.reelhouse.registry.datasets;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TableOwnershipTest {
  private static final Pattern WRITE =
      Pattern.compile(
          "(INSERT INTO|UPDATE|DELETE FROM)\\s+registry\\.(datasets|revisions|layers|members|schemas|forks)\\b");

  @Test
  void onlyThisPackageWritesTheTablesOfDatasets() throws IOException {
    Set<String> writers = new TreeSet<>();
    try (Stream<Path> files = Files.walk(Path.of("src/main/java"))) {
      for (Path file : files.filter(Files::isRegularFile).toList()) {
        if (WRITE.matcher(Files.readString(file)).find()) {
          writers.add(file.getParent().getFileName().toString());
        }
      }
    }
    assertThat(writers).containsExactly("datasets");
  }
}
