package dev.reelhouse.registry.mcap;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.io.CountingOutputStream;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.registry.mcap.McapContents.Channel;
import dev.reelhouse.registry.mcap.McapContents.MessageSchema;
import dev.reelhouse.registry.mcap.McapContents.MetadataRecord;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/** Sorts the records of one file into pieces. Each topic's messages keep their order. */
final class PieceWriter implements McapScanner.Listener, AutoCloseable {
  private static final int CHUNK_BYTES = 1 << 20;
  private static final int PIECE_BYTES = 64 << 20;
  private static final int MAX_WAITING_BYTES = 16 << 20;
  private static final int MESSAGE_HEADER_BYTES = 22;
  private static final int MAX_ROW_BYTES = 128 << 20;

  /** The task's own reservation covers a message of this size. */
  private static final int ORDINARY_ROW_BYTES = 4 << 20;

  /** As it is read, as the converter gives it, decompressed, and as it is stored. */
  private static final int COPIES_OF_ROW = 4;

  /** Messages of one topic that wait for their chunk to fill. */
  private static final class Waiting {
    final String topic;
    final McapRecords.Builder records = new McapRecords.Builder();
    final LongSummaryStatistics times = new LongSummaryStatistics();

    Waiting(String topic) {
      this.topic = topic;
    }
  }

  /** The piece that is being written. */
  private final class OpenPiece {
    final Path path = Files.createTempFile(folder, "piece", ".mcap");
    final CountingOutputStream out =
        new CountingOutputStream(new BufferedOutputStream(Files.newOutputStream(path)));
    final List<Piece.ChunkEntry> chunks = new ArrayList<>();
    final McapRecords.Builder otherIndexes = new McapRecords.Builder();
    final Set<Integer> announced = new HashSet<>();

    OpenPiece() throws IOException {
      out.write(McapRecords.fileStart());
    }

    /** Returns the record's offset and length, with which each kind of index starts or goes on. */
    McapRecords.Builder write(int opcode, ByteBuffer... parts) throws IOException {
      long offset = out.getCount();
      long length = 0;
      for (ByteBuffer part : parts) {
        length += part.limit();
      }
      new McapRecords.Builder().number(opcode, 1).number(length, 8).writeTo(out);
      for (ByteBuffer part : parts) {
        out.write(part.array(), 0, part.limit());
      }
      return new McapRecords.Builder().number(offset, 8).number(out.getCount() - offset, 8);
    }
  }

  private final McapContents contents;
  private final Path folder;
  private final Reservation memory;
  private final Attachments attachments;
  private final Consumer<Piece> pieces;
  private final Map<String, Waiting> waiting = new LinkedHashMap<>();
  private long waitingBytes;
  private boolean namesFiles;
  private OpenPiece piece;

  PieceWriter(McapContents contents, Path folder, Reservation memory, Consumer<Piece> pieces)
      throws IOException {
    this.contents = contents;
    this.folder = folder;
    this.memory = memory;
    attachments = new Attachments(folder);
    this.pieces = pieces;
    piece = new OpenPiece();
  }

  @Override
  public void accept(int opcode, ByteBuffer body) throws IOException {
    switch (opcode) {
      case McapRecords.MESSAGE -> addMessage(body);
      case McapRecords.SCHEMA -> contents.addSchema(body);
      case McapRecords.CHANNEL -> contents.addChannel(body);
      case McapRecords.METADATA -> contents.addMetadata(body);
      case McapRecords.STATISTICS -> contents.setStatistics(body);
      default -> throw new IllegalArgumentException("opcode " + opcode);
    }
    if (piece.out.getCount() >= PIECE_BYTES) {
      pieces.accept(endPiece(false));
      piece = new OpenPiece();
    }
  }

  @Override
  public void attachment(long offset, ByteBuffer body) throws IOException {
    makeRoom(attachments.bytes() + body.limit());
    attachments.add(offset, body);
  }

  @Override
  public void makeRoom(long bytes) {
    if (bytes > MAX_ROW_BYTES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "a message, or all attachments together, take %d bytes, and the limit is %d MiB"
              .formatted(bytes, MAX_ROW_BYTES >> 20));
    }
    if (bytes > ORDINARY_ROW_BYTES && COPIES_OF_ROW * bytes > memory.bytes()) {
      memory.resize(COPIES_OF_ROW * bytes);
    }
  }

  /** Hands over the last piece, which has all the metadata, as records of one name are merged. */
  void finish() throws IOException {
    for (Waiting messages : List.copyOf(waiting.values())) {
      flush(messages);
    }
    for (MetadataRecord metadata : contents.metadata()) {
      piece.otherIndexes.record(
          McapRecords.METADATA_INDEX,
          piece.write(McapRecords.METADATA, metadata.body()).text(metadata.name()));
    }
    attachments.toPiece(contents.statistics()).ifPresent(pieces);
    pieces.accept(endPiece(true));
  }

  @Override
  public void close() throws IOException {
    piece.out.close();
  }

  private void addMessage(ByteBuffer body) throws IOException {
    if (body.limit() < MESSAGE_HEADER_BYTES) {
      throw new BufferUnderflowException();
    }
    long logTime = body.getLong(6);
    Channel channel = contents.addMessage(McapRecords.unsignedShort(body), logTime);
    if (channel == null) {
      return;
    }
    if (channel.topic().contains("robot_description")) {
      String urdf = new String(body.array(), 0, body.limit(), ISO_8859_1);
      namesFiles |= urdf.contains("filename") || urdf.contains("<!ENTITY");
    }
    if (waiting.get(channel.topic()) instanceof Waiting full
        && full.records.size() + body.limit() > CHUNK_BYTES) {
      flush(full);
    }
    if (body.limit() > CHUNK_BYTES / 2 && !waiting.containsKey(channel.topic())) {
      var prefix = new McapRecords.Builder().number(McapRecords.MESSAGE, 1).number(body.limit(), 8);
      writeChunk(channel.topic(), logTime, logTime, prefix.view(), body);
      return;
    }
    Waiting messages = waiting.computeIfAbsent(channel.topic(), Waiting::new);
    messages.records.record(McapRecords.MESSAGE, body);
    messages.times.accept(logTime);
    waitingBytes += McapRecords.PREFIX_BYTES + body.limit();
    if (waitingBytes > MAX_WAITING_BYTES) {
      flush(
          Collections.max(waiting.values(), Comparator.comparingInt(each -> each.records.size())));
    }
  }

  private void flush(Waiting messages) throws IOException {
    waiting.remove(messages.topic);
    waitingBytes -= messages.records.size();
    writeChunk(
        messages.topic,
        messages.times.getMin(),
        messages.times.getMax(),
        ByteBuffer.allocate(0),
        messages.records.view());
  }

  /**
   * The chunk's records are {@code head} followed by {@code rest}. It has no compression or CRC.
   */
  private void writeChunk(String topic, long start, long end, ByteBuffer head, ByteBuffer rest)
      throws IOException {
    for (Channel channel : contents.channels()) {
      if (channel.topic().equals(topic) && piece.announced.add(channel.id())) {
        if (channel.schema() instanceof MessageSchema schema) {
          piece.write(McapRecords.SCHEMA, schema.body());
        }
        piece.write(McapRecords.CHANNEL, channel.body());
      }
    }
    long bytes = (long) head.limit() + rest.limit();
    var header = new McapRecords.Builder().number(start, 8).number(end, 8).number(bytes, 8);
    header.number(0, 4).text("").number(bytes, 8);
    var index = new McapRecords.Builder().number(start, 8).number(end, 8);
    piece.write(McapRecords.CHUNK, header.view(), head, rest).writeTo(index);
    index.number(0, 4).number(0, 8).text("").number(bytes, 8).number(bytes, 8);
    piece.chunks.add(new Piece.ChunkEntry(topic, index.view()));
  }

  private Piece endPiece(boolean isLast) throws IOException {
    piece.write(McapRecords.DATA_END, ByteBuffer.allocate(4));
    piece.out.close();
    return new Piece(
        piece.path,
        piece.out.getCount(),
        contents.channels(),
        piece.chunks,
        piece.otherIndexes.toByteArray(),
        contents.statistics(),
        isLast,
        namesFiles);
  }
}
