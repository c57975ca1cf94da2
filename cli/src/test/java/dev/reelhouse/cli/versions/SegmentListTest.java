package dev.reelhouse.cli.versions;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SegmentListTest {
  @TempDir Path folder;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "a 1\n007\né",
        "# picked by hand\r\n a 1 \r\n\r\n\"007\"\r\né\r\na 1\r\n",
        "a 1, 007, é,",
        "a 1;007\né",
        "rerun_segment_id\na 1\n007\né\n",
        "Picked, in May\n\nid;Segment ID;note\n1;a 1;x,y\n2;007;\"two\nlines\"\n;;\n3;é",
        "score\tsegment\n1,5\ta 1\n#N/A\t007\n3\té",
        "[\"a 1\", \"007\", \"é\"]",
        "// exported\n```json\n{\"segment_ids\": [\"a 1\", \"007\", \"é\"]}\n```",
        "['a 1', '007', 'é']",
        "{\"rerun_segment_id\": \"a 1\", \"n\": 1}\n{\"rerun_segment_id\": \"007\"}\n{\"rerun_segment_id\": \"é\"}"
      })
  void readsIdsAsPeopleSaveThem(String text) throws IOException {
    for (String charset : List.of("UTF-8", "UTF-16LE", "UTF-16BE")) {
      assertThat(read(("\uFEFF" + text).getBytes(Charset.forName(charset))))
          .containsExactly("a 1", "007", "é");
    }
    assertThat(read(text.getBytes(UTF_8))).containsExactly("a 1", "007", "é");
  }

  /** An empty list must never turn into a fork of everything. */
  @ParameterizedTest
  @ValueSource(
      strings = {"", "segment_id\n", "[]", "[\"a\",", "{\"name\": \"a\"}", "\"a\nb", "PK\3\4\0\0"})
  void refusesWhatListsNoIds(String text) {
    assertThatThrownBy(() -> read(text.getBytes(UTF_8)))
        .hasMessageContaining("Cannot read segment ids from " + folder);
  }

  private Set<String> read(byte[] content) throws IOException {
    return SegmentList.read(Files.write(folder.resolve("ids"), content));
  }
}
