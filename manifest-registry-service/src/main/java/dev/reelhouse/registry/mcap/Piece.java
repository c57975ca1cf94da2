package dev.reelhouse.registry.mcap;

import static java.nio.file.StandardOpenOption.WRITE;

import dev.reelhouse.registry.mcap.McapContents.Channel;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Predicate;

/**
 * A local MCAP file whose data section is written, and which has no summary yet.
 *
 * @param otherIndexes the index records of its attachments and metadata
 * @param isLast it ends its source file, so its statistics are those of the whole file
 * @param namesFiles it has a robot description that refers to other files
 */
record Piece(
    Path path,
    long dataBytes,
    List<Channel> channels,
    List<ChunkEntry> chunks,
    byte[] otherIndexes,
    ByteBuffer statistics,
    boolean isLast,
    boolean namesFiles) {

  /** A chunk's topic, and the body of its index record. */
  record ChunkEntry(String topic, ByteBuffer index) {}

  /** Ends the file with a summary of some topics. A reader of the summary sees no others. */
  void writeSummary(Predicate<String> topics) throws IOException {
    List<Channel> shown = channels.stream().filter(each -> topics.test(each.topic())).toList();
    var summary = new McapRecords.Builder();
    shown.stream()
        .map(Channel::schema)
        .filter(Objects::nonNull)
        .distinct()
        .forEach(schema -> summary.record(McapRecords.SCHEMA, schema.body()));
    shown.forEach(channel -> summary.record(McapRecords.CHANNEL, channel.body()));
    summary.record(McapRecords.STATISTICS, statistics);
    chunks.stream()
        .filter(chunk -> topics.test(chunk.topic()))
        .forEach(chunk -> summary.record(McapRecords.CHUNK_INDEX, chunk.index()));
    summary.writeBytes(otherIndexes);
    summary
        .record(
            McapRecords.FOOTER,
            new McapRecords.Builder().number(dataBytes, 8).number(0, 8).number(0, 4))
        .number(McapRecords.MAGIC, 8);
    try (FileChannel file = FileChannel.open(path, WRITE)) {
      summary.writeTo(Channels.newOutputStream(file.truncate(dataBytes).position(dataBytes)));
    }
  }
}
