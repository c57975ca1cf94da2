package dev.reelhouse.gateway.access;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.proto.access.SearchAuditRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AuditFileTest {
  private static final String LINE = "{\"time\":\"2026-01-01T00:00:00Z\",\"action\":\"READ\"}";

  @Test
  void halfALineCostsOnlyItself(@TempDir Path folder) throws IOException {
    Path path = Files.writeString(folder.resolve("audit"), "{\"time\":\"20");
    for (int start = 0; start < 2; start++) {
      try (AuditFile file = new AuditFile(path)) {
        file.append(LINE);
      }
    }
    try (AuditFile file = new AuditFile(path)) {
      assertThat(file.search(SearchAuditRequest.newBuilder().setLimit(10).build()))
          .containsExactly(LINE, LINE);
    }
    assertThat(Files.readAllLines(path)).hasSize(3);
  }
}
