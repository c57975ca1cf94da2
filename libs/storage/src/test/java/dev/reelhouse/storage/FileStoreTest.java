package dev.reelhouse.storage;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.common.ErrorCode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FileStoreTest extends StoreContract {
  @TempDir Path folder;

  @Override
  Storage storage() {
    return new Storage(new AllowedRoots(List.of(root())), BucketAccess.USUAL);
  }

  @Override
  Location root() {
    return new Location.File(folder);
  }

  @Override
  void replace(Location location, byte[] bytes) throws IOException {
    Path file = Files.write(((Location.File) location).path(), bytes);
    Files.setLastModifiedTime(file, FileTime.fromMillis(bytes.length));
  }

  @Test
  void aListingSurvivesLoopsAndStaysInsideTheAllowedRoots() throws IOException {
    put("run/a", random(1));
    put("shared/b", random(1));
    Files.writeString(staging.resolve("private"), "");
    Path run = folder.resolve("run");
    Files.createSymbolicLink(run.resolve("loop"), run);
    Files.createSymbolicLink(run.resolve("broken"), folder.resolve("nothing"));
    Files.createSymbolicLink(run.resolve("linked"), folder.resolve("shared"));
    Files.createSymbolicLink(run.resolve("outside"), staging);

    assertThat(list(root().resolve("run")))
        .extracting(StoredObject::location)
        .containsExactlyInAnyOrder(
            root().resolve("run/a"), root().resolve("run/broken"), root().resolve("run/linked/b"));
  }

  @Test
  void aFolderIsNoFileAndAMissingOneCannotBeListed() {
    assertFails(ErrorCode.NOT_FOUND, root(), () -> storage().stat(root()));
    assertFails(ErrorCode.NOT_FOUND, "missing", () -> list(root().resolve("missing")));
  }
}
