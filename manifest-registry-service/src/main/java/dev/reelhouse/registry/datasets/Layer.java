package dev.reelhouse.registry.datasets;

import dev.reelhouse.registry.packs.PackSpan;
import dev.reelhouse.rrd.PropertyRow;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.rrd.schema.HashedSchema;
import java.util.Collection;
import org.jspecify.annotations.Nullable;

/**
 * One store of one file, under a name in a segment.
 *
 * @param file also holds the layer's id
 * @param objectId the managed object that the file is, or 0 for a user's file
 * @param protocolLevel what a client must understand to read this layer
 * @param properties has no messages if they are in the pack
 * @param ranges the least and the greatest time on each of the schema's timelines
 * @param chunkBytes as stored, with their frame headers
 * @param copyOf the file that was registered, if {@code file} is a rewritten or converted copy of
 *     it
 */
public record Layer(
    String segmentId,
    String name,
    long registeredAtNanos,
    RegisteredFile file,
    long objectId,
    int protocolLevel,
    HashedSchema schema,
    PropertyRow properties,
    long[] ranges,
    int chunks,
    long chunkBytes,
    PackSpan span,
    @Nullable RegisteredFile copyOf) {
  public static final String BASE = "base";

  /** About what a layer with a handful of properties takes on the heap, in a snapshot. */
  static final int TYPICAL_HEAP_BYTES = 1200;

  private static final int FIXED_HEAP_BYTES = 650;

  public long id() {
    return file.layerId();
  }

  /** The file ended partway through a message when it was registered. */
  public boolean isTruncated() {
    return file.indexedBytes() < file.size() || (source().isConverted() && source().unfinished());
  }

  /** Its place, for a message. */
  public String describe() {
    return "Segment \"%s\", layer \"%s\"".formatted(segmentId, name);
  }

  public Layer registeredAt(long nanos) {
    return with(nanos, file);
  }

  public Layer named(String newName) {
    return new Layer(
        segmentId,
        newName,
        registeredAtNanos,
        file,
        objectId,
        protocolLevel,
        schema,
        properties,
        ranges,
        chunks,
        chunkBytes,
        span,
        copyOf);
  }

  /** This managed layer, as the conversion of a source that is not RRD. */
  public Layer convertedFrom(RegisteredFile source) {
    return with(registeredAtNanos, file, source);
  }

  /** The file that was registered. */
  public RegisteredFile source() {
    return copyOf == null ? file : copyOf;
  }

  long heapBytes() {
    long text = (long) segmentId.length() + file.url().length() + source().url().length();
    return FIXED_HEAP_BYTES + text + properties.messages().length + 8L * ranges.length;
  }

  static long totalHeapBytes(Collection<Layer> layers) {
    return layers.stream().mapToLong(Layer::heapBytes).sum();
  }

  Layer copiedTo(RegisteredFile copy, long copyObjectId) {
    return new Layer(
        segmentId,
        name,
        registeredAtNanos,
        copy,
        copyObjectId,
        protocolLevel,
        schema,
        properties,
        ranges,
        chunks,
        chunkBytes,
        span,
        source());
  }

  /** The same layer, after a pack merge has moved its index. */
  Layer movedTo(PackSpan newSpan) {
    return with(registeredAtNanos, file, newSpan, copyOf);
  }

  Layer with(long nanos, RegisteredFile location) {
    return with(nanos, location, copyOf);
  }

  Layer with(long nanos, RegisteredFile location, @Nullable RegisteredFile original) {
    return with(nanos, location, span, original);
  }

  private Layer with(
      long nanos, RegisteredFile location, PackSpan index, @Nullable RegisteredFile original) {
    return new Layer(
        segmentId,
        name,
        nanos,
        location,
        objectId,
        protocolLevel,
        schema,
        properties,
        ranges,
        chunks,
        chunkBytes,
        index,
        original);
  }
}
