package dev.reelhouse.cli.versions;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SegmentSheetTest {
  @TempDir Path folder;

  private SegmentSheet read(String text, Charset charset) throws IOException {
    return SegmentSheet.read(Files.writeString(folder.resolve("labels.csv"), text, charset));
  }

  @Test
  void readsTablesAsPeopleSaveThem() throws IOException {
    var expected =
        List.of(
            new SegmentSheet.SheetRow("a", Map.of("note", "é, ok", "score", "0.5")),
            new SegmentSheet.SheetRow("b", Map.of("score", "2")));
    for (String text :
        List.of(
            "segment,note,score\na,\"é, ok\",0.5\nb,,2",
            "\"segment\",\"note\",\"score\"\n\"a\",\"é, ok\",\"0.5\"\n\"b\",\"\",\"2\"",
            "Review;;\r\n\r\nSegment ID;note;score\r\na;é, ok;0,5\r\n;;\r\nb;;2\r\n",
            ",segment,note,score,\n0,a,\"é, ok\",0.5,\n# later\n1,b,,2,\n",
            "note\tscore\tsegment\né, ok\t 0.5\ta\n\t2\tb\n")) {
      assertThat(read(text, UTF_8).rows()).isEqualTo(expected);
      assertThat(read(text, UTF_16).rows()).isEqualTo(expected);
      assertThat(SegmentList.read(folder.resolve("labels.csv"))).containsExactly("a", "b");
    }
  }

  @Test
  void refusesWhatItCouldMisread() {
    Map.of(
            "segment,note\na,café", "UTF-8",
            "segment,note\na,slow,late", "has no heading",
            "segment,note\na,#N/A", "is an error",
            "segment,note\n,slow", "has no segment",
            "segment,note,note\na,1,2", "two columns",
            "segment,note\na,\"slow\nb,late", "never closed",
            "a,slow", "column named segment")
        .forEach(
            (text, cause) ->
                assertThatThrownBy(() -> read(text, ISO_8859_1)).hasMessageContaining(cause));
  }
}
