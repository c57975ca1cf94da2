package dev.reelhouse.registry.objects;

import java.io.OutputStream;
import java.nio.file.Path;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;

/** A local file on its way to {@link ManagedObjects#put}, whose checksum is taken as it grows. */
public final class StagedFile extends CheckedOutputStream {
  final Path path;

  StagedFile(Path path, OutputStream out) {
    super(out, new CRC32C());
    this.path = path;
  }

  /** Deletes the file, if {@code put} has not taken it. */
  public void discard() {
    ManagedObjects.discard(path);
  }
}
