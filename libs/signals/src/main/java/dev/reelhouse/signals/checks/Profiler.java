package dev.reelhouse.signals.checks;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.proto.checks.LayerProfile;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.signals.NumericFields;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/** Makes the profile of a layer, in one pass over its chunks. */
public final class Profiler {
  /** Of the stored {@link LayerProfile}. */
  public static final int VERSION = 1;

  /** Beyond this, the largest column is profiled as far as it has been read. */
  public static final long HELD_BYTES = 48 << 20;

  static final String VIDEO_SAMPLE = ":VideoStream:sample";
  private static final String VIDEO_CODEC = "VideoStream:codec";

  private final Set<String> numeric = new HashSet<>();
  private final Map<String, TrackCells> open = new TreeMap<>();
  private final LayerProfile.Builder profile = LayerProfile.newBuilder();
  private long heldBytes;

  private Profiler() {}

  /** The numbers of the chunks that are read, ascending. {@code fields} is the layer's schema. */
  public static List<Integer> chunks(ChunkIndex index, List<Field> fields) {
    Set<Integer> chunks = new TreeSet<>();
    IntStream.range(0, index.chunkCount()).filter(i -> !index.isStatic(i)).forEach(chunks::add);
    for (Field field : fields) {
      if (Descriptor.of(field).component().equals(VIDEO_CODEC)) {
        Spans.of(index, field.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/")).stream()
            .filter(spans -> spans.component().equals(VIDEO_CODEC))
            .forEach(spans -> spans.search(new Window.Everything(), chunks::add));
      }
    }
    return List.copyOf(chunks);
  }

  public static LayerProfile profile(StoredLayer layer, List<Field> fields) {
    Profiler profiler = new Profiler();
    fields.stream()
        .filter(field -> !NumericFields.of(field).isEmpty())
        .forEach(field -> profiler.numeric.add(field.getName()));
    layer.forEachChunk(chunks(layer.index(), fields), profiler::add);
    profiler.open.values().forEach(track -> track.profile(profiler.profile::addTracks));
    return profiler.profile.build();
  }

  private void add(Chunk chunk) {
    chunk.components().forEach((descriptor, cells) -> add(chunk, descriptor, cells));
    while (heldBytes > HELD_BYTES) {
      String largest =
          Collections.max(open.entrySet(), Comparator.comparingLong(e -> e.getValue().bytes()))
              .getKey();
      TrackCells track = requireNonNull(open.remove(largest));
      heldBytes -= track.bytes();
      track.profile(profile::addTracks);
    }
  }

  private void add(Chunk chunk, Descriptor descriptor, Column cells) {
    String component = descriptor.component();
    if (component.equals(VIDEO_CODEC)) {
      Column codecs = cells.items();
      if (codecs.length() > 0 && codecs.field().getType() instanceof ArrowType.Int) {
        profile.putCodecs(chunk.entityPath() + VIDEO_SAMPLE, (int) codecs.getLong(0));
      }
    } else if (!chunk.isStatic()
        && cells.nullCount() < cells.length()
        // These mark moments, and are no stream of their own.
        && !component.equals("VideoStream:is_keyframe")
        && !component.equals(Descriptor.CLEAR.component())) {
      TrackCells track =
          open.computeIfAbsent(
              descriptor.columnName(chunk.entityPath()),
              name -> new TrackCells(name, numeric.contains(name)));
      heldBytes -= track.bytes();
      track.add(chunk, cells);
      heldBytes += track.bytes();
    }
  }
}
