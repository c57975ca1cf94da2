package dev.reelhouse.rrd.index;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.storage.ByteRange;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntConsumer;

/**
 * Which chunks a layer has, where they are, and which times each component covers in them.
 *
 * <p>It is read in place from one little-endian block, so opening it costs nothing and a query
 * touches only the pages that it needs. Format version 1 has these sections, in order:
 *
 * <pre>
 * header    8 ints: version, then the counts of chunks, entities, timelines, descriptors,
 *           tracks, entries and text bytes
 * chunks    in file order: id (16), frame offset (8), frame length, plain size, rows,
 *           entity * 2 + static (4 each)
 * ranges    for each timeline and chunk: start, end (8 each); start > end if it has no times there
 * entries   start, end, greatest end so far (8 each), chunk, cells (4 each); by start in a track
 * tracks    timeline (-1 if static), descriptor, first entry, entry count (4 each); by entity.
 *           Tracks of one entity that would be equal share their entries
 * entities  first track, first member (4 each), and one more to end the last; by path bytes
 * members   the chunks of each entity (4 each)
 * strings   end offsets (4 each) of: entity paths; each timeline's name and kind, by name; each
 *           descriptor's archetype, component and type
 * text      UTF-8
 * </pre>
 */
public final class ChunkIndex {
  /** What a {@link #frame} has in front of its message. */
  public static final int FRAME_HEADER_BYTES = 16;

  /** The largest message that a {@link #frame} may hold. */
  public static final int MAX_MESSAGE_BYTES = 512 << 20;

  static final int VERSION = 1;
  static final int HEADER_BYTES = 32;
  static final int CHUNK_BYTES = 40;
  static final int RANGE_BYTES = 16;
  static final int ENTRY_BYTES = 32;
  static final int TRACK_BYTES = 16;
  static final int STATIC = -1;

  private final PagedBytes block;
  private final int size;
  private final int chunks;
  private final int entities;
  private final int timelines;
  private final int descriptors;
  private final int rangesAt;
  private final int entriesAt;
  private final int tracksAt;
  private final int entitiesAt;
  private final int membersAt;
  private final int stringsAt;
  private final int textAt;

  public ChunkIndex(ByteBuffer bytes) {
    this(PagedBytes.trusted(bytes), bytes.remaining());
  }

  /** The index that is the first {@code size} of these bytes. */
  public ChunkIndex(PagedBytes bytes, int size) {
    block = bytes;
    this.size = size;
    if (block.getInt(0) != VERSION) {
      throw ReelhouseException.damaged(
          "A chunk index has format version "
              + block.getInt(0)
              + ", which this server cannot read");
    }
    chunks = block.getInt(4);
    entities = block.getInt(8);
    timelines = block.getInt(12);
    descriptors = block.getInt(16);
    rangesAt = HEADER_BYTES + chunks * CHUNK_BYTES;
    entriesAt = rangesAt + timelines * chunks * RANGE_BYTES;
    tracksAt = entriesAt + block.getInt(24) * ENTRY_BYTES;
    entitiesAt = tracksAt + block.getInt(20) * TRACK_BYTES;
    membersAt = entitiesAt + (entities + 1) * 8;
    stringsAt = membersAt + chunks * 4;
    textAt = stringsAt + (entities + 2 * timelines + 3 * descriptors) * 4;
  }

  /** The stored form, all of which is checked first. */
  public ByteBuffer block() {
    return block.slice(0, size);
  }

  public int chunkCount() {
    return chunks;
  }

  public Tuid chunkId(int chunk) {
    return Tuid.read(block.covering(chunkAt(chunk), 16), chunkAt(chunk));
  }

  public void copyChunkId(int chunk, ColumnBuilder target) {
    target.addLongs(block.getLong(chunkAt(chunk)), block.getLong(chunkAt(chunk) + 8));
  }

  /** The chunk's place in its file, frame header included. */
  public ByteRange frame(int chunk) {
    return new ByteRange(block.getLong(chunkAt(chunk) + 16), block.getInt(chunkAt(chunk) + 24));
  }

  /** The size of the chunk's IPC stream, uncompressed. */
  public int plainBytes(int chunk) {
    return block.getInt(chunkAt(chunk) + 28);
  }

  public int rows(int chunk) {
    return block.getInt(chunkAt(chunk) + 32);
  }

  public int entity(int chunk) {
    return block.getInt(chunkAt(chunk) + 36) >>> 1;
  }

  public boolean isStatic(int chunk) {
    return (block.getInt(chunkAt(chunk) + 36) & 1) != 0;
  }

  /** Whether a chunk has times on a timeline, which may be -1 for one that the layer lacks. */
  public boolean hasTimes(int chunk, int timeline) {
    return timeline >= 0 && start(chunk, timeline) <= end(chunk, timeline);
  }

  public long start(int chunk, int timeline) {
    return block.getLong(rangesAt + (timeline * chunks + chunk) * RANGE_BYTES);
  }

  public long end(int chunk, int timeline) {
    return block.getLong(rangesAt + (timeline * chunks + chunk) * RANGE_BYTES + 8);
  }

  public int entityCount() {
    return entities;
  }

  public String entityPath(int entity) {
    return string(entity);
  }

  public void copyEntityPath(int entity, ColumnBuilder target) {
    int at = stringAt(entity);
    int length = stringAt(entity + 1) - at;
    target.addBytes(block.covering(at, length), at, length);
  }

  /** The first entity whose path does not sort before this one. */
  public int findEntityFrom(String path) {
    int found = findEntity(path.getBytes(UTF_8));
    return found < 0 ? -found - 1 : found;
  }

  /** A binary search, with the result of {@link Arrays#binarySearch(int[], int)}. */
  int findEntity(byte[] path) {
    int low = 0;
    int high = entities;
    while (low < high) {
      int middle = (low + high) >>> 1;
      int order = compareString(middle, path);
      if (order == 0) {
        return middle;
      }
      low = order < 0 ? middle + 1 : low;
      high = order < 0 ? high : middle;
    }
    return -low - 1;
  }

  /** Visits an entity's chunks in file order. */
  public void forEachChunk(int entity, IntConsumer visitor) {
    int end = block.getInt(entitiesAt + entity * 8 + 12);
    for (int member = block.getInt(entitiesAt + entity * 8 + 4); member < end; member++) {
      visitor.accept(block.getInt(membersAt + member * 4));
    }
  }

  /** Sorted by name. A timeline's number is its place here. */
  public List<Timeline> timelines() {
    List<Timeline> all = new ArrayList<>(timelines);
    for (int at = entities; at < entities + 2 * timelines; at += 2) {
      all.add(new Timeline(string(at), Timeline.Kind.valueOf(string(at + 1))));
    }
    return all;
  }

  /** The number of the timeline of that name, or -1. */
  public int findTimeline(String name) {
    byte[] text = name.getBytes(UTF_8);
    for (int timeline = 0; timeline < timelines; timeline++) {
      if (compareString(entities + 2 * timeline, text) == 0) {
        return timeline;
      }
    }
    return -1;
  }

  public int descriptorCount() {
    return descriptors;
  }

  public Descriptor descriptor(int descriptor) {
    int at = entities + 2 * timelines + 3 * descriptor;
    return new Descriptor(string(at), string(at + 1), string(at + 2));
  }

  String component(int descriptor) {
    return string(entities + 2 * timelines + 3 * descriptor + 1);
  }

  /** An entity's tracks run from here up to the first track of the next entity. */
  int firstTrack(int entity) {
    return block.getInt(entitiesAt + entity * 8);
  }

  int trackTimeline(int track) {
    return block.getInt(tracksAt + track * TRACK_BYTES);
  }

  int trackDescriptor(int track) {
    return block.getInt(tracksAt + track * TRACK_BYTES + 4);
  }

  int firstEntry(int track) {
    return block.getInt(tracksAt + track * TRACK_BYTES + 8);
  }

  int endEntry(int track) {
    return firstEntry(track) + block.getInt(tracksAt + track * TRACK_BYTES + 12);
  }

  long entryStart(int entry) {
    return block.getLong(entriesAt + entry * ENTRY_BYTES);
  }

  long entryEnd(int entry) {
    return block.getLong(entriesAt + entry * ENTRY_BYTES + 8);
  }

  long greatestEndUpTo(int entry) {
    return block.getLong(entriesAt + entry * ENTRY_BYTES + 16);
  }

  int entryChunk(int entry) {
    return block.getInt(entriesAt + entry * ENTRY_BYTES + 24);
  }

  int entryCells(int entry) {
    return block.getInt(entriesAt + entry * ENTRY_BYTES + 28);
  }

  private static int chunkAt(int chunk) {
    return HEADER_BYTES + chunk * CHUNK_BYTES;
  }

  private int stringAt(int string) {
    return textAt + (string == 0 ? 0 : block.getInt(stringsAt + (string - 1) * 4));
  }

  private String string(int string) {
    byte[] text = new byte[stringAt(string + 1) - stringAt(string)];
    block.covering(stringAt(string), text.length).get(stringAt(string), text);
    return new String(text, UTF_8);
  }

  private int compareString(int string, byte[] other) {
    int at = stringAt(string);
    int length = stringAt(string + 1) - at;
    ByteBuffer text = block.covering(at, length);
    for (int i = 0; i < Math.min(length, other.length); i++) {
      int order = Byte.compareUnsigned(text.get(at + i), other[i]);
      if (order != 0) {
        return order;
      }
    }
    return length - other.length;
  }
}
