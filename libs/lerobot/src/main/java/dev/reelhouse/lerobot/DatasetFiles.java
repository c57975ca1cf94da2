package dev.reelhouse.lerobot;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.lerobot.parquet.ParquetFile;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.nio.ByteBuffer;
import java.util.Map;

/**
 * The files of a dataset. No other file is read, whatever path the metadata gives.
 *
 * @param byPath the files by their paths below {@code root}
 * @param memory for Parquet pages that are unusually large
 */
public record DatasetFiles(
    ObjectStore store, Location root, Map<String, StoredObject> byPath, MemoryAccount memory) {
  static final int MAX_TEXT_BYTES = 4 << 20;

  private static final String LFS_POINTER_START = "version https://git-lfs";
  private static final int MAX_LFS_POINTER_BYTES = 300;

  /** Takes a line of a text file, and where it is. */
  interface LineVisitor {
    void visit(String line, long offset, int bytes);
  }

  boolean has(String path) {
    return byPath.containsKey(path);
  }

  /** A file that is there, and is more than a pointer to its content. */
  StoredObject require(String path) {
    StoredObject file = byPath.get(path);
    if (file == null || file.isBrokenLink()) {
      throw ReelhouseException.notFound(
          "The LeRobot dataset %s lacks the file %s".formatted(root, path));
    }
    if (file.size() <= MAX_LFS_POINTER_BYTES
        && text(file, 0, (int) file.size()).startsWith(LFS_POINTER_START)) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          file.location()
              + " is a Git LFS pointer, and not the file itself. Run 'git lfs pull' in the"
              + " dataset, or fetch it with 'hf download'");
    }
    return file;
  }

  ParquetFile parquet(String path) {
    return new ParquetFile(store, require(path), memory);
  }

  String text(String path) {
    StoredObject file = require(path);
    if (file.size() > MAX_TEXT_BYTES) {
      throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, file.location() + " exceeds 4 MiB");
    }
    return text(file, 0, (int) file.size());
  }

  String text(StoredObject file, long offset, int bytes) {
    return new String(store.read(file, offset, bytes).array(), UTF_8);
  }

  /** Visits the lines that are not blank, of a file of any size. */
  void lines(String path, LineVisitor visitor) {
    StoredObject file = require(path);
    for (long offset = 0; offset < file.size(); ) {
      int length = (int) Math.min(MAX_TEXT_BYTES, file.size() - offset);
      ByteBuffer block = store.read(file, offset, length);
      boolean isLast = offset + length == file.size();
      int start = 0;
      for (int end = 0; end <= length; end++) {
        if (end == length ? isLast : block.get(end) == '\n') {
          String line = new String(block.array(), start, end - start, UTF_8);
          if (!line.isBlank()) {
            visitor.visit(line, offset + start, end - start);
          }
          start = end + 1;
        }
      }
      if (start == 0) {
        throw damaged(path, "a line exceeds 4 MiB");
      }
      offset += start;
    }
  }

  ReelhouseException damaged(String path, String cause) {
    return ReelhouseException.damaged("Cannot read " + root.toFolderUrl() + path + ": " + cause);
  }
}
