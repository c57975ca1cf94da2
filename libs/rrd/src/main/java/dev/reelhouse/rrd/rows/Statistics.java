package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.function.Function;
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
    final SortedSet<String> components = new TreeSet<>();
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
          SortedMap<Key, Sums> sums = new TreeMap<>(Key.ORDER);
          for (StoredLayer layer : segment.layers()) {
            for (int entity = 0; entity < layer.index().entityCount(); entity++) {
              add(layer.index(), entity, key -> sums.computeIfAbsent(key, _ -> new Sums()));
            }
          }
          sums.forEach((key, sum) -> write(segment.id(), key, sum, output));
        });
    output.flush();
  }

  private void add(ChunkIndex index, int entity, Function<Key, Sums> sums) {
    String path = index.entityPath(entity);
    if (!entities.test(path)) {
      return;
    }
    List<Timeline> timelines = index.timelines();
    index.forEachChunk(
        entity,
        chunk -> {
          sums.apply(new Key(path, index.isStatic(chunk), null)).add(index, chunk);
          for (int timeline = 0; timeline < timelines.size(); timeline++) {
            if (index.hasTimes(chunk, timeline)) {
              Sums own = sums.apply(new Key(path, false, timelines.get(timeline)));
              own.add(index, chunk);
              own.start = Math.min(own.start, index.start(chunk, timeline));
              own.end = Math.max(own.end, index.end(chunk, timeline));
            }
          }
        });
    for (Spans spans : Spans.of(index, path)) {
      sums.apply(new Key(path, spans.isStatic(), null)).components.add(spans.component());
      if (!spans.isStatic()) {
        Key key = new Key(path, false, timelines.get(spans.timeline()));
        sums.apply(key).components.add(spans.component());
      }
    }
  }

  private static void write(String segmentId, Key key, Sums sums, BatchEmitter output) {
    BatchBuilder batch = output.batch;
    batch.column(0).addString(segmentId);
    batch.column(1).addString(key.entityPath);
    batch.column(2).addBoolean(key.isStatic);
    sums.components.forEach(batch.column(5).items()::addString);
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
