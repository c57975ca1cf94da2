package dev.reelhouse.cli.rows;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.flatbuffers.FlatBufferBuilder;
import de.siegmar.fastcsv.writer.CsvWriter;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.arrow.IpcFrame;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.Cells;
import dev.reelhouse.cli.output.ParquetOutput;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import org.apache.arrow.vector.ipc.message.ArrowBlock;
import org.apache.arrow.vector.ipc.message.ArrowFooter;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;
import org.springframework.util.FileSystemUtils;

/** Writes the answer to a query into a file, which appears only once it is complete. */
final class RowExport {
  private static final byte[] MAGIC = "ARROW1".getBytes(UTF_8);
  private static final byte[] END_OF_STREAM = {-1, -1, -1, -1, 0, 0, 0, 0};
  private static final Pattern FORMULA = Pattern.compile("[=+\\-@\t\r]");

  private final FlightCalls.Answer answer;
  private long rows;

  private RowExport(FlightCalls.Answer answer) {
    this.answer = answer;
  }

  /** Returns the number of rows. The name's ending gives the format. */
  static long write(FlightCalls.Answer answer, Path target) {
    RowExport export = new RowExport(answer);
    String name = target.toString();
    try {
      Path folder =
          Files.createTempDirectory(requireNonNull(target.toAbsolutePath().getParent()), ".export");
      try {
        Path file = folder.resolve("rows");
        switch (name.substring(name.lastIndexOf('.') + 1)) {
          case "parquet" -> export.parquet(file);
          case "arrow" -> export.arrowFile(file);
          case "arrows" -> export.arrowStream(file);
          case "csv" -> export.csv(file);
          default ->
              throw ReelhouseException.invalid(
                  "--output must end in .parquet, .arrow, .arrows or .csv");
        }
        Files.move(file, target, StandardCopyOption.ATOMIC_MOVE);
      } finally {
        FileSystemUtils.deleteRecursively(folder);
      }
    } catch (IOException | UncheckedIOException e) {
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE, "Cannot write " + target + ": " + e, e);
    }
    return export.rows;
  }

  private void arrowStream(Path file) throws IOException {
    try (OutputStream out = Files.newOutputStream(file)) {
      stream(out, 0);
    }
  }

  /** Returns where each batch is, given where the stream starts. */
  private List<ArrowBlock> stream(OutputStream out, long start) throws IOException {
    List<ArrowBlock> blocks = new ArrayList<>();
    Ipc.Header header = Ipc.readHeader(ByteBuffer.wrap(answer.header()));
    out.write(answer.header());
    long offset = start + answer.header().length;
    while (answer.messages().hasNext()) {
      byte[] batch = answer.messages().next();
      int body = IpcFrame.split(batch).getLast().body().remaining();
      blocks.add(new ArrowBlock(offset, batch.length - body, body));
      rows += header.readBatch(ByteBuffer.wrap(batch)).rows();
      out.write(batch);
      offset += batch.length;
    }
    out.write(END_OF_STREAM);
    return blocks;
  }

  private void arrowFile(Path file) throws IOException {
    refuse(".arrow", field -> field.getDictionary() != null);
    try (OutputStream out = Files.newOutputStream(file)) {
      out.write(Arrays.copyOf(MAGIC, 8));
      FlatBufferBuilder footer = new FlatBufferBuilder();
      footer.finish(new ArrowFooter(answer.schema(), List.of(), stream(out, 8)).writeTo(footer));
      byte[] bytes = footer.sizedByteArray();
      out.write(bytes);
      out.write(ByteBuffer.allocate(4).order(LITTLE_ENDIAN).putInt(bytes.length).array());
      out.write(MAGIC);
    }
  }

  private void parquet(Path file) throws IOException {
    refuse("Parquet", field -> !ParquetOutput.canHold(field));
    Path stream = file.resolveSibling("stream");
    arrowStream(stream);
    if (rows == 0) {
      throw ReelhouseException.notFound("The query has no rows, so no Parquet file was written");
    }
    try (ParquetOutput parquet = new ParquetOutput(requireNonNull(file.getParent()))) {
      parquet.convert(stream, answer.schema(), file);
    }
  }

  private void refuse(String format, Predicate<Field> unfit) {
    for (Field field : answer.schema().getFields()) {
      if (contains(field, unfit)) {
        throw ReelhouseException.invalid(
            "%s cannot hold the type of column '%s'. Write .arrows, or leave the column out"
                .formatted(format, field.getName()));
      }
    }
  }

  private static boolean contains(Field field, Predicate<Field> test) {
    return test.test(field)
        || field.getChildren().stream().anyMatch(child -> contains(child, test));
  }

  private void csv(Path file) throws IOException {
    try (CsvWriter out = CsvWriter.builder().build(file)) {
      out.writeRecord(
          answer.schema().getFields().stream().map(field -> csvText(field.getName())).toList());
      for (Iterator<Batch> batches = answer.batches(); batches.hasNext(); ) {
        Batch batch = batches.next();
        for (int row = 0; row < batch.rows(); row++, rows++) {
          List<String> line = new ArrayList<>();
          for (Column column : batch.columns()) {
            line.add(csvText(Cells.unwrap(Cells.value(column, row))));
          }
          out.writeRecord(line);
        }
      }
    }
  }

  /** A spreadsheet would run text that starts as a formula does. */
  private static String csvText(@Nullable Object value) {
    if (value instanceof String text && FORMULA.matcher(text).lookingAt()) {
      return "'" + text;
    }
    return value == null ? "" : Cells.text(value);
  }
}
