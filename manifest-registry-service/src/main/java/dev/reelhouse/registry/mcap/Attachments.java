package dev.reelhouse.registry.mcap;

import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The attachments of one file, as a piece of their own. The converter makes one row of them all,
 * and notes each one's offset. So each lies at its old offset, in a sparse file.
 */
final class Attachments {
  private final Path folder;
  private final McapRecords.Builder indexes = new McapRecords.Builder();
  private @Nullable Path path;
  private long bytes;

  Attachments(Path folder) {
    this.folder = folder;
  }

  long bytes() {
    return bytes;
  }

  void add(long offset, ByteBuffer body) throws IOException {
    var index = new McapRecords.Builder().number(offset, 8);
    index.number(McapRecords.PREFIX_BYTES + body.limit(), 8);
    index.number(body.getLong(), 8).number(body.getLong(), 8);
    String name = McapRecords.text(body);
    String mediaType = McapRecords.text(body);
    indexes.record(
        McapRecords.ATTACHMENT_INDEX, index.number(body.getLong(), 8).text(name).text(mediaType));
    if (path == null) {
      path = Files.write(Files.createTempFile(folder, "piece", ".mcap"), McapRecords.fileStart());
    }
    try (FileChannel file = FileChannel.open(path, WRITE)) {
      new McapRecords.Builder()
          .record(McapRecords.ATTACHMENT, body)
          .writeTo(Channels.newOutputStream(file.position(offset)));
    }
    bytes += body.limit();
  }

  Optional<Piece> toPiece(ByteBuffer statistics) throws IOException {
    if (path == null) {
      return Optional.empty();
    }
    byte[] others = indexes.toByteArray();
    return Optional.of(
        new Piece(path, Files.size(path), List.of(), List.of(), others, statistics, false, false));
  }
}
