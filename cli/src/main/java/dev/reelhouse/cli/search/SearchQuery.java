package dev.reelhouse.cli.search;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.console.SearchRequests;
import dev.reelhouse.proto.cloud.SearchDatasetRequest;
import java.io.IOException;
import java.util.function.Supplier;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** What {@code search} looks for. Exactly one of the fields is set. */
final class SearchQuery {
  @Option(
      names = "--text",
      paramLabel = "WORDS",
      description = "Any of these words, and every \"quoted phrase\".")
  @Nullable String text;

  @Option(
      names = "--vector",
      paramLabel = "NUMBERS",
      description =
          "The nearest to this vector, such as '[0.1, 0.7]'. With -, it is read from standard input.")
  @Nullable String vector;

  @Option(names = "--equals", paramLabel = "VALUE", description = "Exactly this value.")
  @Nullable String value;

  /**
   * @param column gives the dataset's column, whose type says how a value is meant
   */
  SearchDatasetRequest.Builder toRequest(int limit, Supplier<Field> column) {
    if (text != null) {
      return SearchRequests.text(text);
    }
    if (vector != null) {
      return SearchRequests.vector(vector.equals("-") ? standardInput() : vector, limit);
    }
    return SearchRequests.value(requireNonNull(value), column.get());
  }

  private static String standardInput() {
    try {
      return new String(System.in.readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw ReelhouseException.invalid("Cannot read the vector: " + e.getMessage());
    }
  }
}
