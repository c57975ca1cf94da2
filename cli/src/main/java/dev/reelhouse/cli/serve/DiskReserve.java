package dev.reelhouse.cli.serve;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Files that hold disk space until PostgreSQL needs it to start on a full disk.
 *
 * <p>They are not given up sooner, or whatever is filling the disk would take their space too.
 */
final class DiskReserve {
  /** A new segment of the write-ahead log, which has 16 MiB, and the small files of a start. */
  private static final int PIECE_BYTES = 20 << 20;

  /** The reserve is not taken from the last of the disk, where it would stop writes early. */
  private static final long MIN_FREE_TO_REFILL = 128 << 20;

  private final Path folder;
  private final List<Path> pieces;

  DiskReserve(Path folder) {
    this.folder = folder;
    pieces = List.of(folder.resolve("1"), folder.resolve("2"));
  }

  /** Gives up as many pieces as it takes for PostgreSQL to have room. */
  void makeRoom() throws IOException {
    for (Path piece : pieces) {
      if (Files.exists(piece) && freeBytes() < PIECE_BYTES) {
        Files.delete(piece);
      }
    }
  }

  /** Writes the missing pieces, if the disk has room to spare. */
  void refill() throws IOException {
    for (Path piece : pieces) {
      if (piece.toFile().length() < PIECE_BYTES) {
        Files.createDirectories(folder);
        if (freeBytes() >= MIN_FREE_TO_REFILL) {
          write(piece);
        }
      }
    }
  }

  private long freeBytes() {
    return folder.toFile().getUsableSpace();
  }

  /** Random bytes, since a file system that compresses would store zeros in no space. */
  private static void write(Path piece) throws IOException {
    byte[] block = new byte[1 << 20];
    try (OutputStream out = Files.newOutputStream(piece)) {
      for (int written = 0; written < PIECE_BYTES; written += block.length) {
        ThreadLocalRandom.current().nextBytes(block);
        out.write(block);
      }
    }
  }
}
