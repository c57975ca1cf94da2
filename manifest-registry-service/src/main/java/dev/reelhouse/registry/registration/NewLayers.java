package dev.reelhouse.registry.registration;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.packs.PackWriter;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.PropertyRow;
import dev.reelhouse.rrd.index.ChunkIndex;
import java.util.concurrent.atomic.AtomicLong;

/** Makes the layers of one commit out of indexed stores. Any number of threads may use it. */
public final class NewLayers implements AutoCloseable {
  /** Snapshots hold smaller properties on the heap. Larger ones are read from the pack. */
  private static final int MAX_INLINE_PROPERTY_BYTES = 8 << 10;

  private static final byte[] NONE = {};

  private final PackWriter pack;

  /** Neighbouring ids keep a commit's rows on few pages of the database's indexes. */
  private final AtomicLong ids = new AtomicLong(RandomIds.next());

  public NewLayers(Packs packs) {
    pack = packs.newWriter();
  }

  /**
   * A layer that may be committed once {@link #finish} has returned.
   *
   * @param objectId the managed object that the file is, or 0
   */
  public Layer add(
      IndexedFile file,
      IndexedStore store,
      String segmentId,
      String name,
      int protocolLevel,
      long objectId) {
    ChunkIndex index = store.index();
    long chunkBytes = 0;
    for (int chunk = 0; chunk < index.chunkCount(); chunk++) {
      chunkBytes += index.frame(chunk).length();
    }
    PropertyRow properties = store.properties();
    boolean inline = properties.messages().length <= MAX_INLINE_PROPERTY_BYTES;
    return new Layer(
        segmentId,
        name,
        0,
        file.locate(store).withLayerId(ids.incrementAndGet()),
        objectId,
        protocolLevel,
        store.schema(),
        inline ? properties : new PropertyRow(properties.schema(), NONE),
        ranges(index, store.schema().timelines().size()),
        index.chunkCount(),
        chunkBytes,
        pack.add(index, inline ? NONE : properties.messages()),
        null);
  }

  /** Makes the layers' indexes durable. */
  public void finish() {
    pack.finish();
  }

  @Override
  public void close() {
    pack.close();
  }

  private static long[] ranges(ChunkIndex index, int timelines) {
    long[] ranges = new long[2 * timelines];
    for (int timeline = 0; timeline < timelines; timeline++) {
      long start = Long.MAX_VALUE;
      long end = Long.MIN_VALUE;
      for (int chunk = 0; chunk < index.chunkCount(); chunk++) {
        start = Math.min(start, index.start(chunk, timeline));
        end = Math.max(end, index.end(chunk, timeline));
      }
      ranges[2 * timeline] = start;
      ranges[2 * timeline + 1] = end;
    }
    return ranges;
  }
}
