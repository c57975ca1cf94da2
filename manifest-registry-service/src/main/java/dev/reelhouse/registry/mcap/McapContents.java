package dev.reelhouse.registry.mcap;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.sources.TopicSelection;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** What a scan has found in one file so far, apart from the messages themselves. */
final class McapContents {
  private static final int MAX_KEPT_BYTES = 16 << 20;

  /** The type of a channel's messages, with the body of its record. */
  record MessageSchema(String name, ByteBuffer body) {}

  /** A stream of messages on a topic, with the body of its record. */
  record Channel(int id, String topic, @Nullable MessageSchema schema, ByteBuffer body) {}

  /** A named set of keys and values, with the body of its record. */
  record MetadataRecord(String name, Map<String, String> values, ByteBuffer body) {}

  private static final class Tally {
    final Channel channel;
    final boolean wanted;
    long messages;

    Tally(Channel channel, boolean wanted) {
      this.channel = channel;
      this.wanted = wanted;
    }
  }

  private final TopicSelection topics;
  private final Map<Integer, MessageSchema> schemas = new HashMap<>();
  private final Map<Integer, Tally> channels = new TreeMap<>();
  private final List<MetadataRecord> metadata = new ArrayList<>();
  private final LongSummaryStatistics allTimes = new LongSummaryStatistics();
  private final LongSummaryStatistics wantedTimes = new LongSummaryStatistics();
  private @Nullable ByteBuffer ownStatistics;
  private long keptBytes;
  private long orphans;

  McapContents(TopicSelection topics) {
    this.topics = topics;
  }

  void addSchema(ByteBuffer body) {
    schemas.computeIfAbsent(
        McapRecords.unsignedShort(body),
        _ -> new MessageSchema(McapRecords.text(body), keep(body)));
  }

  void addChannel(ByteBuffer body) {
    int id = McapRecords.unsignedShort(body);
    MessageSchema schema = schemas.get(McapRecords.unsignedShort(body));
    String topic = McapRecords.text(body);
    Tally known = channels.get(id);
    if (known != null && !known.channel.topic().equals(topic)) {
      throw ReelhouseException.damaged(
          "channel %d is both '%s' and '%s'".formatted(id, known.channel.topic(), topic));
    }
    // A summary may list a channel ahead of its schema.
    if (known == null || (known.channel.schema() == null && schema != null)) {
      channels.put(id, new Tally(new Channel(id, topic, schema, keep(body)), topics.wants(topic)));
    }
  }

  void addMetadata(ByteBuffer body) {
    String name = McapRecords.text(body);
    Map<String, String> values = new TreeMap<>();
    for (ByteBuffer pairs = McapRecords.sized(body); pairs.hasRemaining(); ) {
      values.put(McapRecords.text(pairs), McapRecords.text(pairs));
    }
    metadata.add(new MetadataRecord(name, values, keep(body)));
  }

  void setStatistics(ByteBuffer body) {
    ownStatistics = keep(body);
  }

  /** Counts a message. Returns its channel, or null if it is not to be converted. */
  @Nullable Channel addMessage(int channelId, long logTime) {
    Tally tally = channels.get(channelId);
    if (tally == null) {
      orphans++;
      return null;
    }
    tally.messages++;
    allTimes.accept(logTime);
    if (!tally.wanted) {
      return null;
    }
    wantedTimes.accept(logTime);
    return tally.channel;
  }

  /** The wanted channels that have messages. */
  List<Channel> channels() {
    return channels.values().stream()
        .filter(tally -> tally.wanted && tally.messages > 0)
        .map(tally -> tally.channel)
        .toList();
  }

  List<MetadataRecord> metadata() {
    return metadata;
  }

  /** The log times of the wanted messages. */
  LongSummaryStatistics times() {
    return wantedTimes;
  }

  long allMessages() {
    return allTimes.getCount();
  }

  /** How many messages name a channel that the file does not define. */
  long orphans() {
    return orphans;
  }

  /**
   * The body of a Statistics record: the file's own if it is right, or else one from the counts.
   * The converter skips every channel for which this has no messages.
   */
  ByteBuffer statistics() {
    Map<Integer, Long> counts = new TreeMap<>();
    channels.forEach((id, tally) -> counts.put(id, tally.messages));
    counts.values().removeIf(count -> count == 0);
    if (ownStatistics != null && countsIn(ownStatistics).equals(counts)) {
      return ownStatistics;
    }
    var pairs = new McapRecords.Builder();
    counts.forEach((id, count) -> pairs.number(id, 2).number(count, 8));
    return new McapRecords.Builder()
        .number(allTimes.getCount(), 8)
        .number(schemas.size(), 2)
        .number(channels.size(), 4)
        .number(0, 4)
        .number(metadata.size(), 4)
        .number(0, 4)
        .number(counts.isEmpty() ? 0 : allTimes.getMin(), 8)
        .number(counts.isEmpty() ? 0 : allTimes.getMax(), 8)
        .sized(pairs.toByteArray())
        .view();
  }

  private static Map<Integer, Long> countsIn(ByteBuffer statistics) {
    int countsOffset = 42;
    ByteBuffer body = McapRecords.wrap(statistics.array());
    body.get(new byte[countsOffset]);
    Map<Integer, Long> counts = new TreeMap<>();
    for (ByteBuffer pairs = McapRecords.sized(body); pairs.hasRemaining(); ) {
      counts.put(McapRecords.unsignedShort(pairs), pairs.getLong());
    }
    counts.values().removeIf(count -> count == 0);
    return counts;
  }

  private ByteBuffer keep(ByteBuffer body) {
    keptBytes += body.limit();
    if (keptBytes > MAX_KEPT_BYTES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "its schemas, channels and metadata take more than %d MiB"
              .formatted(MAX_KEPT_BYTES >> 20));
    }
    return ByteBuffer.wrap(Arrays.copyOf(body.array(), body.limit()));
  }
}
