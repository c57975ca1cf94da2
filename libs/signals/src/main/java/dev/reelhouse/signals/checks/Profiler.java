package dev.reelhouse.signals.checks;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Maps;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.proto.checks.LayerProfile;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.ChunkHead;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.index.Window;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.signals.NumericFields;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * Makes the profile of a layer, in one pass over its chunks. Of most pictures it reads only the
 * times.
 */
public final class Profiler {
  /** Of the stored {@link LayerProfile}. */
  public static final int VERSION = 3;

  /** Beyond this, the largest column is profiled as far as it has been read. */
  public static final long HELD_BYTES = 48 << 20;

  static final String VIDEO_SAMPLE = ":VideoStream:sample";
  private static final String VIDEO_CODEC = "VideoStream:codec";

  /** Their heads are in memory together. */
  private static final long PLAIN_BYTES_AT_A_TIME = 16 << 20;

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
        spans(index, field).forEach(spans -> spans.search(new Window.Everything(), chunks::add));
      }
    }
    return List.copyOf(chunks);
  }

  /** The chunks whose cells matter, and not only their times. */
  private static BitSet withValues(ChunkIndex index, List<Field> fields) {
    BitSet chunks = new BitSet();
    for (Field field : fields) {
      String component = Descriptor.of(field).component();
      boolean isNumeric = !NumericFields.of(field).isEmpty();
      if (isNumeric || component.equals(VIDEO_CODEC) || field.getName().endsWith(VIDEO_SAMPLE)) {
        for (Spans spans : spans(index, field)) {
          // A video needs only its first frame and its codec.
          Window window =
              isNumeric || spans.isStatic()
                  ? new Window.Everything()
                  : new Window.Range(
                      index.timelines().get(spans.timeline()).name(), spans.start(), spans.start());
          spans.search(window, chunks::set);
        }
      }
    }
    return chunks;
  }

  private static List<Spans> spans(ChunkIndex index, Field field) {
    String component = Descriptor.of(field).component();
    return Spans.of(index, field.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/")).stream()
        .filter(spans -> spans.component().equals(component))
        .toList();
  }

  public static LayerProfile profile(StoredLayer layer, List<Field> fields) {
    Profiler profiler = new Profiler();
    fields.stream()
        .filter(field -> !NumericFields.of(field).isEmpty())
        .forEach(field -> profiler.numeric.add(field.getName()));
    BitSet withValues = withValues(layer.index(), fields);
    List<Integer> run = new ArrayList<>();
    long bytes = 0;
    for (int chunk : chunks(layer.index(), fields)) {
      run.add(chunk);
      bytes += layer.index().plainBytes(chunk);
      if (bytes >= PLAIN_BYTES_AT_A_TIME) {
        profiler.read(layer, run, withValues);
        run.clear();
        bytes = 0;
      }
    }
    profiler.read(layer, run, withValues);
    profiler.open.values().forEach(track -> track.profile(profiler.profile::addTracks));
    return profiler.profile.build();
  }

  private void read(StoredLayer layer, List<Integer> chunks, BitSet withValues) {
    List<Integer> others = chunks.stream().filter(chunk -> !withValues.get(chunk)).toList();
    Map<Integer, ChunkHead> heads = layer.file().readHeads(layer.store(), layer.index(), others);
    List<Integer> whole = new ArrayList<>();
    for (int chunk : chunks) {
      ChunkHead head = heads.get(chunk);
      if (head == null || !add(head)) {
        whole.add(chunk);
      }
    }
    layer.forEachChunk(whole, this::add);
  }

  /** False if some rows lack a component, as a head does not tell which. */
  private boolean add(ChunkHead head) {
    Map<Descriptor, Integer> streams = Maps.filterKeys(head.cells(), Profiler::isStream);
    if (streams.values().stream().anyMatch(cells -> cells > 0 && cells < head.rows())) {
      return false;
    }
    streams.forEach(
        (descriptor, cells) -> {
          if (cells > 0) {
            add(descriptor.columnName(head.entityPath()), track -> track.add(head));
          }
        });
    makeRoom();
    return true;
  }

  /** The others describe a stream, or mark moments in it. */
  private static boolean isStream(Descriptor descriptor) {
    String component = descriptor.component();
    return !component.equals(VIDEO_CODEC)
        && !component.equals("VideoStream:is_keyframe")
        && !component.equals(Descriptor.CLEAR.component());
  }

  private void add(Chunk chunk) {
    chunk.components().forEach((descriptor, cells) -> add(chunk, descriptor, cells));
    makeRoom();
  }

  private void makeRoom() {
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
    } else if (!chunk.isStatic() && cells.nullCount() < cells.length() && isStream(descriptor)) {
      add(descriptor.columnName(chunk.entityPath()), track -> track.add(chunk, cells));
    }
  }

  private void add(String column, Consumer<TrackCells> cells) {
    TrackCells track =
        open.computeIfAbsent(column, name -> new TrackCells(name, numeric.contains(name)));
    heldBytes -= track.bytes();
    cells.accept(track);
    heldBytes += track.bytes();
  }
}
