package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * What each entity of a segment holds, from the indexes alone. An entity has a row for its static
 * data, one for all its temporal data, and one for each timeline.
 */
public final class Statistics implements PreparedQuery {
  private static final int ROW_BYTES = 256;
  private static final Schema SCHEMA =
      new Schema(
          List.of(
              ViewColumns.SEGMENT_ID,
              Fields.required("entity_path", Fields.UTF8),
              Fields.required("is_static", Fields.BOOL),
              Fields.optional("timeline", Fields.UTF8),
              Fields.optional("timeline_kind", Fields.UTF8),
              Fields.list("components", Fields.optional("item", Fields.UTF8)),
              Fields.required("chunks", Fields.INT64),
              Fields.required("rows", Fields.INT64),
              Fields.required("bytes", Fields.INT64),
              Fields.required("stored_bytes", Fields.INT64),
              Fields.optional("start", Fields.INT64),
              Fields.optional("end", Fields.INT64)));

  private record Key(String entityPath, boolean isStatic, @Nullable Timeline timeline) {
    static final Comparator<Key> ORDER =
        Comparator.comparing(Key::entityPath)
            .thenComparing(key -> !key.isStatic)
            .thenComparing(Key::timeline, Comparator.nullsFirst(Comparator.naturalOrder()));
  }

  private static final class Sums {
    final Set<String> components = new HashSet<>();
    long chunks;
    long rows;
    long bytes;
    long storedBytes;
    long start = Long.MAX_VALUE;
    long end = Long.MIN_VALUE;

    void add(ChunkIndex index, int chunk) {
      chunks++;
      rows += index.rows(chunk);
      bytes += index.plainBytes(chunk);
      storedBytes += index.frame(chunk).length();
    }
  }

  /** The sums to which an entity of one layer adds. Each is looked up once, not for each chunk. */
  private static final class EntitySums {
    final String path;
    final List<Timeline> timelines;
    private final Map<Key, Sums> all;

    /** For each timeline, then for temporal and for static data. */
    private final @Nullable Sums[] found;

    EntitySums(String path, List<Timeline> timelines, Map<Key, Sums> all) {
      this.path = path;
      this.timelines = timelines;
      this.all = all;
      found = new Sums[timelines.size() + 2];
    }

    Sums whole(boolean isStatic) {
      return find(timelines.size() + (isStatic ? 1 : 0), isStatic, null);
    }

    Sums on(int timeline) {
      return find(timeline, false, timelines.get(timeline));
    }

    private Sums find(int place, boolean isStatic, @Nullable Timeline timeline) {
      Sums sums = found[place];
      if (sums == null) {
        sums = all.computeIfAbsent(new Key(path, isStatic, timeline), _ -> new Sums());
        found[place] = sums;
      }
      return sums;
    }
  }

  private final EntityFilter entities;

  public Statistics(EntityFilter entities) {
    this.entities = entities;
  }

  @Override
  public Schema schema() {
    return SCHEMA;
  }

  @Override
  public void read(Iterator<QuerySegment> segments, QueryMemory reserved, Consumer<Batch> batches) {
    BatchEmitter output =
        new BatchEmitter(SCHEMA, QueryLimits.DEFAULT.batchBytes(), reserved, batches);
    segments.forEachRemaining(
        segment -> {
          Map<Key, Sums> sums = new HashMap<>();
          for (StoredLayer layer : segment.layers()) {
            ChunkIndex index = layer.index();
            List<Timeline> timelines = index.timelines();
            for (int entity = 0; entity < index.entityCount(); entity++) {
              String path = index.entityPath(entity);
              if (entities.test(path)) {
                add(index, entity, new EntitySums(path, timelines, sums));
              }
            }
          }
          sums.entrySet().stream()
              .sorted(Map.Entry.comparingByKey(Key.ORDER))
              .forEach(sum -> write(segment.id(), sum.getKey(), sum.getValue(), output));
        });
    output.flush();
  }

  private static void add(ChunkIndex index, int entity, EntitySums sums) {
    index.forEachChunk(
        entity,
        chunk -> {
          sums.whole(index.isStatic(chunk)).add(index, chunk);
          for (int timeline = 0; timeline < sums.timelines.size(); timeline++) {
            if (index.hasTimes(chunk, timeline)) {
              Sums own = sums.on(timeline);
              own.add(index, chunk);
              own.start = Math.min(own.start, index.start(chunk, timeline));
              own.end = Math.max(own.end, index.end(chunk, timeline));
            }
          }
        });
    for (Spans spans : Spans.of(index, sums.path)) {
      String component = spans.component();
      sums.whole(spans.isStatic()).components.add(component);
      if (!spans.isStatic()) {
        sums.on(spans.timeline()).components.add(component);
      }
    }
  }

  private static void write(String segmentId, Key key, Sums sums, BatchEmitter output) {
    BatchBuilder batch = output.batch;
    batch.column(0).addString(segmentId);
    batch.column(1).addString(key.entityPath);
    batch.column(2).addBoolean(key.isStatic);
    sums.components.stream().sorted().forEach(batch.column(5).items()::addString);
    batch.column(5).endList();
    batch.column(6).addLong(sums.chunks);
    batch.column(7).addLong(sums.rows);
    batch.column(8).addLong(sums.bytes);
    batch.column(9).addLong(sums.storedBytes);
    if (key.timeline == null) {
      IntStream.of(3, 4, 10, 11).forEach(column -> batch.column(column).addNull());
    } else {
      batch.column(3).addString(key.timeline.name());
      batch.column(4).addString(key.timeline.kind().label());
      batch.column(10).addLong(sums.start);
      batch.column(11).addLong(sums.end);
    }
    output.added(ROW_BYTES);
  }
}
