package dev.reelhouse.cli.output;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.util.Objects.requireNonNull;

import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Duration;
import java.util.Base64;
import java.util.Map;
import java.util.TreeMap;
import org.apache.arrow.dataset.file.DatasetFileWriter;
import org.apache.arrow.dataset.file.FileFormat;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowStreamReader;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import org.apache.parquet.format.FileMetaData;
import org.apache.parquet.format.KeyValue;
import org.apache.parquet.format.Util;
import org.springframework.util.FileSystemUtils;

/** Writes Parquet files with Arrow's own writer. Each appears only once it is complete. */
public final class ParquetOutput implements AutoCloseable {
  private static final Duration RELEASE_POLL = Duration.ofMillis(50);
  private static final int TRAILER_BYTES = 8;

  private final RootAllocator memory = new RootAllocator();
  private final Path scratch;

  /** {@code scratch} is a folder on the disk that the files go to. */
  public ParquetOutput(Path scratch) {
    this.scratch = scratch;
  }

  /** Parquet has no unions, and no structs without members. */
  public static boolean canHold(Field field) {
    return !(field.getType() instanceof ArrowType.Union)
        && !(field.getType() instanceof ArrowType.Struct && field.getChildren().isEmpty())
        && field.getChildren().stream().allMatch(ParquetOutput::canHold);
  }

  private boolean writePlain(Path stream, Path target) throws IOException {
    // The writer numbers its files in an empty folder.
    Path folder = Files.createTempDirectory(scratch, "parquet");
    try (var reader = new ArrowStreamReader(FileChannel.open(stream), memory)) {
      DatasetFileWriter.write(
          memory, reader, FileFormat.PARQUET, folder.toUri().toString(), new String[0], 1, "{i}");
    } catch (RuntimeException e) {
      FileSystemUtils.deleteRecursively(folder);
      if (String.valueOf(e.getMessage()).contains("non-zero length null")) {
        return false;
      }
      throw new IOException(e.getMessage(), e);
    }
    Files.move(folder.resolve("0"), target, StandardCopyOption.ATOMIC_MOVE);
    Files.delete(folder);
    return true;
  }

  /** As {@link #convertIfFit}, but fails if Parquet cannot hold the rows. */
  public void convert(Path stream, Schema schema, Path target) throws IOException {
    if (!convertIfFit(stream, schema, target)) {
      throw ReelhouseException.invalid(
          "Parquet cannot hold a null between lists of fixed size. Write .arrows, or leave the column out");
    }
  }

  /**
   * Converts a file with an Arrow IPC stream of at least one row. Arrow's writer leaves the schema
   * out, from which readers restore durations and metadata, so this adds it to the footer.
   *
   * @return false for a type that Parquet {@linkplain #canHold cannot hold}, or a null in place of
   *     a list of fixed size
   */
  public boolean convertIfFit(Path stream, Schema schema, Path target) throws IOException {
    Path plain = scratch.resolve("plain.parquet");
    if (!schema.getFields().stream().allMatch(ParquetOutput::canHold)
        || !writePlain(stream, plain)) {
      return false;
    }
    try (var file = new RandomAccessFile(plain.toFile(), "rw")) {
      byte[] trailer = new byte[TRAILER_BYTES];
      file.seek(file.length() - TRAILER_BYTES);
      file.readFully(trailer);
      ByteBuffer footerLength = ByteBuffer.wrap(trailer).order(LITTLE_ENDIAN);
      byte[] stored = new byte[footerLength.getInt(0)];
      long start = file.length() - TRAILER_BYTES - stored.length;
      file.seek(start);
      file.readFully(stored);
      FileMetaData footer = Util.readFileMetaData(new ByteArrayInputStream(stored));
      Map<String, String> keys = new TreeMap<>(schema.getCustomMetadata());
      keys.put("ARROW:schema", Base64.getEncoder().encodeToString(Ipc.header(schema)));
      footer.unsetKey_value_metadata();
      keys.forEach(
          (key, value) -> footer.addToKey_value_metadata(new KeyValue(key).setValue(value)));
      var longer = new ByteArrayOutputStream();
      Util.writeFileMetaData(footer, longer);
      footerLength.putInt(0, longer.size());
      file.setLength(start);
      file.write(longer.toByteArray());
      file.write(trailer);
    }
    Files.createDirectories(requireNonNull(target.getParent()));
    Files.move(plain, target, StandardCopyOption.ATOMIC_MOVE);
    return true;
  }

  /**
   * The writer's native threads release the last batch after it returns. If the JVM exits first,
   * they block on it while Arrow's exit handler waits for them, and the process never ends.
   */
  @Override
  public void close() {
    // A conversion that failed may never release its batch.
    for (int polls = 0; memory.getAllocatedMemory() > 0 && polls < 600; polls++) {
      Uninterruptibles.sleepUninterruptibly(RELEASE_POLL);
    }
    // A thread still has to return from the JVM after its last release.
    Uninterruptibles.sleepUninterruptibly(RELEASE_POLL);
  }
}
