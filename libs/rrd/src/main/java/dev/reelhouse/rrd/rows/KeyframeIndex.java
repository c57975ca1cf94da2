package dev.reelhouse.rrd.rows;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.index.Window;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * Which of a layer's chunks hold keyframes, so that a packet's lead-in is read with it. It only
 * chooses what is read ahead: the packets themselves still decide where a cell starts.
 *
 * <p>As stored, an entry is a chunk's number and a timeline's in four bytes each, and the time of
 * that chunk's first keyframe in eight. They are big-endian, and sorted.
 */
public final class KeyframeIndex {
  /** Of the stored form. */
  public static final int VERSION = 1;

  private static final int ENTRY_BYTES = 2 * Long.BYTES;

  private final long[] keys;
  private final long[] times;

  public KeyframeIndex(byte[] stored) {
    ByteBuffer entries = ByteBuffer.wrap(stored);
    keys = new long[stored.length / ENTRY_BYTES];
    times = new long[keys.length];
    for (int i = 0; i < keys.length; i++) {
      keys[i] = entries.getLong();
      times[i] = entries.getLong();
    }
  }

  /** Whether a layer with these columns has video, and logged no keyframes. */
  public static boolean isNeeded(List<Field> fields) {
    return hasUnmarkedVideo(fields.stream().map(Field::getName).toList());
  }

  /** The same, by the layer's index. */
  public static boolean isNeeded(ChunkIndex index) {
    return hasUnmarkedVideo(
        IntStream.range(0, index.descriptorCount())
            .mapToObj(number -> index.descriptor(number).component())
            .toList());
  }

  private static boolean hasUnmarkedVideo(List<String> names) {
    return names.stream().anyMatch(name -> name.endsWith(VideoPackets.SAMPLE))
        && names.stream().noneMatch(name -> name.endsWith(VideoPackets.IS_KEYFRAME));
  }

  /** The numbers of the chunks that {@link #build} reads. */
  public static BitSet chunks(ChunkIndex index) {
    BitSet chunks = new BitSet();
    for (int entity = 0; entity < index.entityCount(); entity++) {
      for (Spans spans : Spans.of(index, index.entityPath(entity))) {
        if (!spans.isStatic() && spans.component().equals(VideoPackets.SAMPLE)) {
          spans.search(new Window.Everything(), chunks::set);
        }
      }
    }
    return chunks;
  }

  /**
   * Reads a layer's video, and gives the stored form.
   *
   * @param beforeChunk may throw, to end the work
   */
  public static byte[] build(StoredLayer layer, Runnable beforeChunk) {
    SortedMap<Long, Long> firsts = new TreeMap<>();
    ChunkBatches.scan(
        layer,
        chunks(layer.index())::get,
        stored -> {
          beforeChunk.run();
          for (int row : layer.checked(() -> keyframeRows(stored))) {
            stored
                .chunk()
                .times()
                .forEach(
                    (timeline, times) ->
                        firsts.merge(
                            key(stored.number(), layer.index().findTimeline(timeline.name())),
                            times.getLong(row),
                            Math::min));
          }
        });
    ByteBuffer entries = ByteBuffer.allocate(ENTRY_BYTES * firsts.size());
    firsts.forEach((key, time) -> entries.putLong(key).putLong(time));
    return entries.array();
  }

  private static int[] keyframeRows(ChunkBatches.Stored stored) {
    Column packets = ChunkMerger.cells(stored, VideoPackets.SAMPLE);
    return IntStream.range(0, stored.chunk().rows())
        .filter(row -> packets != null && VideoPackets.isKeyframe(packets, row, null, () -> false))
        .toArray();
  }

  private static long key(int chunk, int timeline) {
    return (long) chunk << Integer.SIZE | Integer.toUnsignedLong(timeline);
  }

  boolean hasKeyframeUpTo(int chunk, int timeline, long time) {
    int place = Arrays.binarySearch(keys, key(chunk, timeline));
    return place >= 0 && times[place] <= time;
  }

  public long heapBytes() {
    return (long) ENTRY_BYTES * keys.length;
  }
}
