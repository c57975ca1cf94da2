package dev.reelhouse.cli.serve;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.cli.Reelhouse;
import dev.reelhouse.storage.Location;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What {@code serve} refuses before it starts anything. tests/ drives the running server. */
class ServeMistakesTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "--prot=1, Unknown option",
    "--port=many, --port",
    "--port=70000, 70000",
    "--dataset=demo=nowhere, nowhere",
    "--dataset=demo=, [NAME=]PATH",
    "--allow=gs://bucket, gs://bucket",
    "--storage=s3://, bucket name"
  })
  void badFlags(String flag, String expected) {
    assertThat(refusal(flag)).contains(expected);
  }

  @Test
  void aPortThatIsTaken() throws IOException {
    try (var taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      assertThat(refusal("--port=" + taken.getLocalPort()))
          .contains(":" + taken.getLocalPort(), "--port");
    }
  }

  @Test
  void aFolderOfOtherFilesIsLeftAsItIs() throws IOException {
    Files.writeString(folder.resolve("notes.txt"), "mine");
    assertThat(refusal("--port=0")).contains(folder.toString(), "other files");
    assertThat(folder.toFile().list()).containsExactly("notes.txt");
  }

  @Test
  void aFolderOfANewerFormat() throws IOException {
    Files.writeString(folder.resolve("format"), "2\n");
    assertThat(refusal("--port=0")).contains("has format 2");
  }

  @Test
  void theFirstStartDecidesWhereStorageIs() throws IOException {
    Location bucket = Location.parse("s3://bucket/reelhouse");
    try (DataFolder data = DataFolder.open(folder)) {
      assertThat(data.storage(bucket)).isEqualTo(bucket);
      Files.createDirectory(data.postgres());
      assertThat(data.storage(null)).isEqualTo(bucket);
      assertThat(data.storage(Location.parse("s3://bucket/reelhouse/"))).isEqualTo(bucket);
    }
    assertThat(refusal("--storage=s3://other")).contains(bucket.toString());
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(folder)))
        .isEqualTo("rwx------");
  }

  @Test
  void aSourceIsNamedAfterItsLastPart() throws IOException {
    Path year = Files.createDirectory(folder.resolve("year=2026"));
    assertThat(NamedSource.parse(year + "/.").name()).isEqualTo("year=2026");
    assertThat(NamedSource.parse("a=" + year))
        .isEqualTo(new NamedSource("a", new Location.File(year)));
    assertThat(NamedSource.parse("s3://bucket/runs/").name()).isEqualTo("runs");
    assertThat(NamedSource.parse("s3://bucket").name()).isEqualTo("bucket");
  }

  private String refusal(String flag) {
    StringWriter errors = new StringWriter();
    int status =
        Reelhouse.commandLine()
            .setErr(new PrintWriter(errors, true))
            .execute("serve", "--data-dir=" + folder, flag);
    assertThat(status).isNotZero();
    assertThat(errors.toString()).startsWith("reelhouse: ").doesNotContain("\tat ");
    return errors.toString();
  }
}
