package dev.reelhouse.collections;

import java.nio.file.Path;
import org.apache.lucene.codecs.CodecUtil;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.IOContext;
import org.apache.lucene.store.IndexInput;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.store.NoLockFactory;

/** Checks the checksum that ends each of Lucene's files, which its searches do not. */
public final class IndexChecksums {
  private IndexChecksums() {}

  /** Reads the whole file, and fails with {@code DAMAGED_DATA} if it is not what was written. */
  public static void verify(Path file) {
    LuceneCalls.run(
        () -> {
          try (Directory folder = new MMapDirectory(file.getParent(), NoLockFactory.INSTANCE);
              IndexInput input =
                  folder.openInput(file.getFileName().toString(), IOContext.READONCE)) {
            CodecUtil.checksumEntireFile(input);
          }
        });
  }
}
