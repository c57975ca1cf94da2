package dev.reelhouse.cli.export;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import com.google.common.escape.Escaper;
import com.google.common.hash.Hashing;
import com.google.common.net.PercentEscaper;
import dev.reelhouse.cli.output.ParquetOutput;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.springframework.util.FileSystemUtils;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The folder of an export, and the record in it from which the same command resumes. */
final class ExportFolder implements AutoCloseable {
  private static final String RECORD = ".reelhouse-export.json";
  private static final String WORK = ".reelhouse-work";
  private static final int VERSION = 1;
  private static final int LONGEST_NAME = 200;
  private static final Escaper ESCAPER = new PercentEscaper("-_./", false);

  final Path root;

  /** For files that a resumed export needs. It goes when the export is complete. */
  final Path work;

  /** For files that are being written. It is empty at each start. */
  final Path scratch;

  private final ObjectNode record;
  private @Nullable FileChannel lock;

  /** Changes nothing on disk. */
  ExportFolder(Path directory, Map<String, @Nullable Object> request) throws IOException {
    root = directory.toAbsolutePath();
    work = root.resolve(WORK);
    scratch = work.resolve("scratch");
    String asked = JsonMapper.shared().writeValueAsString(request);
    boolean hasFiles = false;
    if (Files.exists(root)) {
      if (!Files.isDirectory(root)) {
        throw ReelhouseException.invalid(directory + " is not a folder");
      }
      try (Stream<Path> files = Files.list(root)) {
        hasFiles = files.anyMatch(file -> !file.equals(work) && !file.endsWith(RECORD));
      }
    }
    // An export that failed before its first file must not keep the folder from corrected flags.
    if (!hasFiles) {
      record = JsonMapper.shared().createObjectNode().put("version", VERSION).put("request", asked);
      return;
    }
    if (!Files.exists(root.resolve(RECORD))) {
      throw ReelhouseException.invalid(directory + " is not empty, and holds no export");
    }
    record = readRecord();
    if (!record.path("request").asString("").equals(asked)) {
      throw ReelhouseException.invalid(
          "%s holds an export with other flags. Repeat those, or use another folder: %s"
              .formatted(directory, record.path("request").asString("")));
    }
  }

  private ObjectNode readRecord() {
    try {
      if (JsonMapper.shared().readTree(root.resolve(RECORD)) instanceof ObjectNode stored
          && stored.path("version").asInt(0) == VERSION) {
        return stored;
      }
    } catch (JacksonException e) {
      throw new ReelhouseException(
          ErrorCode.DAMAGED_DATA, root.resolve(RECORD) + " is damaged. Use another folder", e);
    }
    throw ReelhouseException.invalid(root.resolve(RECORD) + " is of another version of Reelhouse");
  }

  /** A name for each text, which differs from the others even where case does not count. */
  static Map<String, String> fileNames(Collection<String> texts) {
    Map<String, String> names = new HashMap<>();
    Set<String> taken = new HashSet<>();
    for (String text : texts) {
      String name = ESCAPER.escape(text).replace('/', '+').replaceFirst("^\\.", "%2E");
      if (name.length() > LONGEST_NAME || !taken.add(name.toLowerCase(Locale.ROOT))) {
        name =
            Ascii.truncate(name, LONGEST_NAME / 2, "")
                + "~"
                + Hashing.sha256().hashString(text, UTF_8);
      }
      names.put(text, name);
    }
    return names;
  }

  /** The keys of a query that read what an earlier run read. */
  Map<String, Object> pin() {
    return record.has("revision")
        ? Map.of(
            "dataset_id", record.path("dataset_id").asString(),
            "revision", record.path("revision").asLong())
        : Map.of();
  }

  boolean isComplete() {
    return record.path("complete").asBoolean(false);
  }

  void start(ExportSource source) throws IOException {
    String selection = source.selectionDigest();
    if (!record.path("selection").asString(selection).equals(selection)) {
      throw ReelhouseException.invalid(
          "The chosen segments or spans have changed since the export to %s began. Use another folder"
              .formatted(root));
    }
    Files.createDirectories(work);
    lock =
        FileChannel.open(work.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    if (lock.tryLock() == null) {
      throw new ReelhouseException(ErrorCode.BUSY, "Another export is writing to " + root);
    }
    FileSystemUtils.deleteRecursively(scratch);
    Files.createDirectory(scratch);
    record.put("dataset_id", source.datasetId).put("revision", source.revision);
    writeJson(RECORD, record.put("selection", selection));
  }

  /** What the format saved last, or an empty object. */
  ObjectNode checkpoint() {
    return record.withObjectProperty("checkpoint").deepCopy();
  }

  void saveCheckpoint(ObjectNode checkpoint) throws IOException {
    writeJson(RECORD, record.set("checkpoint", checkpoint.deepCopy()));
  }

  void complete() throws IOException {
    record.remove("checkpoint");
    writeJson(RECORD, record.put("complete", true));
    FileSystemUtils.deleteRecursively(work);
  }

  void writeJson(String path, JsonNode content) throws IOException {
    Path file = scratch.resolve("next.json");
    Files.write(
        file, JsonMapper.shared().writerWithDefaultPrettyPrinter().writeValueAsBytes(content));
    publish(file, path);
  }

  /** Moves a finished file to its place. */
  void publish(Path file, String path) throws IOException {
    Path target = root.resolve(path);
    Files.createDirectories(requireNonNull(target.getParent()));
    Files.move(file, target, StandardCopyOption.ATOMIC_MOVE);
  }

  /**
   * Publishes an Arrow stream as {@code NAME.parquet} and gives true, or else as {@code
   * NAME.arrows}.
   */
  boolean publishTable(ParquetOutput parquet, Path stream, Schema schema, String name)
      throws IOException {
    if (parquet.convertIfFit(stream, schema, root.resolve(name + ".parquet"))) {
      Files.delete(stream);
      return true;
    }
    publish(stream, name + ".arrows");
    return false;
  }

  @Override
  public void close() throws IOException {
    if (lock != null) {
      lock.close();
    }
  }
}
