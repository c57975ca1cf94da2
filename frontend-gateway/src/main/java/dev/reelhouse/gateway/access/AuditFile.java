package dev.reelhouse.gateway.access;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.EvictingQueue;
import dev.reelhouse.proto.access.SearchAuditRequest;
import dev.reelhouse.service.Rpcs;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.util.List;
import java.util.Locale;
import java.util.Queue;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The audit log as a file, which is only appended to. */
final class AuditFile implements AuditStore {
  private final Path path;
  private final FileChannel file;

  /** A full disk or a power cut can leave half a line, which must not swallow the next one. */
  private boolean endsMidLine;

  AuditFile(Path path) throws IOException {
    this.path = path;
    file = FileChannel.open(path, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    if (file.size() > 0) {
      try (FileChannel reader = FileChannel.open(path)) {
        ByteBuffer last = ByteBuffer.allocate(1);
        reader.read(last, file.size() - 1);
        endsMidLine = last.get(0) != '\n';
      }
    }
  }

  @Override
  public synchronized void append(String line) {
    ByteBuffer bytes = UTF_8.encode((endsMidLine ? "\n" : "") + line + "\n");
    try {
      while (bytes.hasRemaining()) {
        file.write(bytes);
        endsMidLine = bytes.hasRemaining();
      }
    } catch (IOException e) {
      LoggerFactory.getLogger("reelhouse.audit")
          .error("Cannot write to the audit file: {}", line, e);
    }
  }

  @Override
  public void sync() {
    try {
      file.force(false);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public List<String> search(SearchAuditRequest request) {
    Queue<String> newest = EvictingQueue.create(request.getLimit());
    try (var reader =
        new BufferedReader(new InputStreamReader(Files.newInputStream(path), UTF_8))) {
      reader.lines().filter(line -> matches(line, request)).forEach(newest::add);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return List.copyOf(newest);
  }

  private static boolean matches(String line, SearchAuditRequest request) {
    Rpcs.checkNotCancelled();
    JsonNode fields;
    try {
      fields = JsonMapper.shared().readTree(line);
    } catch (JacksonException _) {
      // A full disk or a power cut has left half a line.
      return false;
    }
    if (!fields.has("time")) {
      return false;
    }
    long second = Instant.parse(fields.get("time").asString()).getEpochSecond();
    return (!request.hasUser() || request.getUser().equals(fields.path("user").asString()))
        && (request.getEntryCount() == 0
            || Stream.of("entry", "name", "source")
                .anyMatch(name -> request.getEntryList().contains(fields.path(name).asString())))
        && fields
            .path("action")
            .asString()
            .toLowerCase(Locale.ROOT)
            .contains(request.getAction().toLowerCase(Locale.ROOT))
        && (!request.hasSince() || second >= request.getSince().getSeconds())
        && (!request.hasUntil() || second < request.getUntil().getSeconds());
  }

  @Override
  public void close() throws IOException {
    file.close();
  }
}
