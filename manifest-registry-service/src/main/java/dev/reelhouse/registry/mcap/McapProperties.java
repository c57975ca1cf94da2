package dev.reelhouse.registry.mcap;

import com.google.common.base.CharMatcher;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.registry.sources.Conversion;
import dev.reelhouse.rrd.rows.ChunkEncoder;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.Sorbet;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/** The properties of a segment, gathered from its files. */
final class McapProperties {
  private static final String OWN_GROUP = "mcap";
  private static final int MAX_METADATA_VALUES = 256;
  private static final int MAX_VALUE_CHARS = 4096;
  private static final CharMatcher PLAIN =
      CharMatcher.forPredicate(Character::isLetterOrDigit).or(CharMatcher.is('_'));

  private record Key(String group, String name) {}

  private final LongSummaryStatistics times = new LongSummaryStatistics();
  private final Set<String> topics = new TreeSet<>();
  private final Map<Key, String> metadata = new LinkedHashMap<>();
  private final Set<String> leftOut = new TreeSet<>();
  private boolean truncated;

  void add(McapContents file) {
    times.combine(file.times());
    file.channels().forEach(channel -> topics.add(channel.topic()));
    for (McapContents.MetadataRecord record : file.metadata()) {
      Map<String, String> values = new TreeMap<>(record.values());
      // rosbag2 repeats its metadata.yaml in each file.
      if (record.name().equals("rosbag2")
          && values.remove("serialized_metadata") instanceof String yaml) {
        values.putAll(BagMetadata.parse(yaml).values());
      }
      addMetadata(record.name(), values);
    }
  }

  /** A later value of a key replaces an earlier one. */
  void addMetadata(String record, Map<String, String> values) {
    String group = plain(record);
    values.forEach(
        (name, value) -> {
          Key key = new Key(group.equals(OWN_GROUP) ? "mcap_metadata" : group, plain(name));
          if (value.length() > MAX_VALUE_CHARS
              || (metadata.size() >= MAX_METADATA_VALUES && !metadata.containsKey(key))) {
            leftOut.add(record);
          } else {
            metadata.put(key, value);
          }
        });
  }

  void markTruncated() {
    truncated = true;
  }

  boolean hasMessages() {
    return times.getCount() > 0;
  }

  void write(Conversion conversion) {
    Map<Field, Collection<?>> cells = new LinkedHashMap<>();
    cells.put(own("start", Fields.TIMESTAMP), List.of(times.getMin()));
    cells.put(own("duration", Fields.DURATION), List.of(times.getMax() - times.getMin()));
    cells.put(own("messages", Fields.INT64), List.of(times.getCount()));
    cells.put(own("topics", Fields.UTF8), topics);
    cells.put(own("truncated", Fields.BOOL), List.of(truncated));
    metadata.forEach((key, value) -> cells.put(field(key, Fields.UTF8), List.of(value)));
    Schema schema = new Schema(new ArrayList<>(cells.keySet()));
    BatchBuilder row = new BatchBuilder(schema);
    int index = 0;
    for (Collection<?> cell : cells.values()) {
      ColumnBuilder column = row.column(index++);
      for (Object value : cell) {
        switch (value) {
          case Long number -> column.items().addLong(number);
          case Boolean flag -> column.items().addBoolean(flag);
          default -> column.items().addString(value.toString());
        }
      }
      column.endList();
    }
    new ChunkEncoder(schema, Set.of(), List.of()).encode(row.build(), "", conversion::write);
    if (!leftOut.isEmpty()) {
      conversion.warn(
          ("Only %d metadata values of up to %d characters become properties. The rest of %s is in"
                  + " /__mcap_metadata")
              .formatted(MAX_METADATA_VALUES, MAX_VALUE_CHARS, String.join(", ", leftOut)));
    }
  }

  private static Field own(String name, ArrowType type) {
    return field(new Key(OWN_GROUP, name), type);
  }

  private static Field field(Key key, ArrowType type) {
    return new Descriptor("", key.name(), "")
        .field(
            Sorbet.safeName("property", key.group(), key.name()),
            EntityPaths.PROPERTIES + "/" + key.group(),
            Fields.optional("item", type),
            List.of());
  }

  private static String plain(String name) {
    return name.isEmpty() ? "_" : PLAIN.negate().replaceFrom(name, '_');
  }
}
