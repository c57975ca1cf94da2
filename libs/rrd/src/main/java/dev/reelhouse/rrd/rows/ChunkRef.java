package dev.reelhouse.rrd.rows;

import dev.reelhouse.rrd.index.ChunkIndex;
import org.jspecify.annotations.Nullable;

/** A chunk that may or may not be in memory. */
record ChunkRef(StoredLayer layer, int chunk) {
  /** What a decoded chunk takes on top of its bytes: its fields, columns and maps. */
  private static final int OVERHEAD_BYTES = 3000;

  /** What sorting adds for each row, allowing for two timelines. */
  private static final int SORTED_ROW_BYTES = 24;

  /** Identifies a chunk without keeping its layer's index in memory. */
  record Key(long layerId, int chunk) {}

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ChunkRef that && layer.id() == that.layer.id() && chunk == that.chunk;
  }

  @Override
  public int hashCode() {
    return key().hashCode();
  }

  Key key() {
    return new Key(layer.id(), chunk);
  }

  /** About how much heap it takes to read the chunk: as it is stored, and as it is decoded. */
  long readBytes() {
    return (long) layer.index().frame(chunk).length() + weight();
  }

  /** About how much heap the chunk takes once it is decoded. */
  int weight() {
    ChunkIndex index = layer.index();
    long sorted = (long) SORTED_ROW_BYTES * index.rows(chunk);
    return Math.clamp(OVERHEAD_BYTES + sorted + index.plainBytes(chunk), 0, Integer.MAX_VALUE);
  }
}
