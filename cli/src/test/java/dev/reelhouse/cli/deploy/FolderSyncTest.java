package dev.reelhouse.cli.deploy;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FolderSyncTest {
  @Test
  void syncsWhatHasGrownAndTheFoldersOfWhatIsNew(@TempDir Path root) throws IOException {
    Path volume = Files.writeString(root.resolve("1.dat"), "a");
    FolderSync disk = new FolderSync(root);
    assertThat(disk.sync()).containsOnly(root, volume);
    assertThat(disk.sync()).isEmpty();

    Files.writeString(volume, "b", StandardOpenOption.APPEND);
    assertThat(disk.sync()).containsOnly(volume);

    Path log = Files.writeString(Files.createDirectory(root.resolve("db")).resolve("log"), "c");
    assertThat(disk.sync()).containsOnly(root, log.getParent(), log);
  }
}
