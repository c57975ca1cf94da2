package dev.reelhouse.cli.upload;

import static java.util.Objects.requireNonNull;

import com.google.common.base.CharMatcher;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.uploads.UploadKey;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.util.HexFormat;
import java.util.function.LongConsumer;
import java.util.zip.CRC32;
import net.jpountz.xxhash.StreamingXXHash64;
import net.jpountz.xxhash.XXHashFactory;

/**
 * A file as it was when it was hashed.
 *
 * @param key where it goes among the server's uploads. It is made from the content, so a file that
 *     was sent before is known by its key.
 */
record LocalFile(Path path, long size, FileTime modified, String key) implements UploadContent {
  private static final int BUFFER_BYTES = 256 << 10;
  private static final int MAX_NAME_CHARS = 100;
  private static final CharMatcher ODD =
      CharMatcher.inRange('a', 'z')
          .or(CharMatcher.inRange('A', 'Z'))
          .or(CharMatcher.inRange('0', '9'))
          .or(CharMatcher.anyOf("._-"))
          .negate();

  /** XXH64 and CRC-32 together run at several GB/s, which a cryptographic hash does not. */
  static LocalFile hash(Path path, LongConsumer progress) {
    try (InputStream in = Files.newInputStream(path);
        StreamingXXHash64 xxh = XXHashFactory.fastestInstance().newStreamingHash64(0)) {
      var attributes = Files.readAttributes(path, BasicFileAttributes.class);
      CRC32 crc = new CRC32();
      byte[] buffer = new byte[Math.clamp(attributes.size(), 1, BUFFER_BYTES)];
      for (int count; (count = in.read(buffer)) > 0; ) {
        xxh.update(buffer, 0, count);
        crc.update(buffer, 0, count);
        progress.accept(count);
      }
      String name = ODD.replaceFrom(requireNonNull(path.getFileName()).toString(), '_');
      String key =
          "files/"
              + HexFormat.of().toHexDigits(xxh.getValue())
              + HexFormat.of().toHexDigits((int) crc.getValue())
              + "-"
              + name.substring(Math.max(0, name.length() - MAX_NAME_CHARS))
                  .replaceFirst("\\.$", "_");
      LocalFile file = new LocalFile(path, attributes.size(), attributes.lastModifiedTime(), key);
      file.checkUnchanged();
      return file;
    } catch (IOException e) {
      throw unreadable(path, e);
    }
  }

  UploadKey toProto() {
    return UploadKey.newBuilder().setKey(key).setSizeBytes(size).build();
  }

  @Override
  public void read(long offset, ByteBuffer target) {
    try (FileChannel file = FileChannel.open(path)) {
      file.position(offset);
      int end = target.limit();
      int count = 0;
      // The JDK reads into the heap through a native buffer as large as the request.
      while (target.position() < end && count >= 0) {
        count = file.read(target.limit(Math.min(end, target.position() + BUFFER_BYTES)));
      }
      checkUnchanged();
    } catch (IOException e) {
      throw unreadable(path, e);
    }
  }

  private void checkUnchanged() throws IOException {
    var now = Files.readAttributes(path, BasicFileAttributes.class);
    if (now.size() != size || !now.lastModifiedTime().equals(modified)) {
      throw new ReelhouseException(
          ErrorCode.SOURCE_CHANGED, "The file is still being written: " + path);
    }
  }

  static ReelhouseException unreadable(Path path, IOException cause) {
    String why = cause instanceof AccessDeniedException ? "permission denied" : cause.toString();
    return new ReelhouseException(
        ErrorCode.FAILED_PRECONDITION, "Cannot read it (%s): %s".formatted(why, path), cause);
  }
}
