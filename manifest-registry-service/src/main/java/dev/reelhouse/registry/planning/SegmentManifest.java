package dev.reelhouse.registry.planning;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.rrd.ChunkAddress;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.ChunkRows;
import dev.reelhouse.rrd.index.ManifestWriter;
import dev.reelhouse.storage.ByteRange;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Field;

/** The rows of a segment's manifest, layer after layer: the viewer lets the last static win. */
public final class SegmentManifest {
  private final long storageId;
  private final List<Layer> layers;
  private final List<ChunkIndex> indexes = new ArrayList<>();
  private final ManifestWriter writer;

  public SegmentManifest(Packs packs, DatasetRef dataset, Segment segment) {
    storageId = dataset.storageId();
    layers = segment.layers();
    packs.forEach(layers, Layer::span, (_, index) -> indexes.add(index));
    writer = ManifestWriter.of(indexes);
  }

  public List<Field> fields() {
    return Stream.concat(writer.fields().stream(), Stream.of(PlanRows.CHUNK_KEY)).toList();
  }

  /** The sink may build each part on any thread. */
  public void send(int partBytes, Predicate<Supplier<Batch>> sink) {
    RowBatcher parts =
        new RowBatcher(
            1 + partBytes / writer.rowBytes(),
            (owners, pieces) -> sink.test(() -> build(owners, pieces)));
    for (int i = 0; i < layers.size(); i++) {
      parts.add(layers.get(i), ChunkRows.all(indexes.get(i)).getFirst());
    }
    parts.finish();
  }

  private Batch build(List<Layer> owners, List<ChunkRows> pieces) {
    ColumnBuilder keys = new ColumnBuilder(PlanRows.CHUNK_KEY);
    int rows = pieces.stream().mapToInt(piece -> piece.chunks().length).sum();
    keys.reserve(rows, (long) rows * ChunkAddress.BYTES);
    ByteBuffer key = ByteBuffer.allocate(ChunkAddress.BYTES).order(LITTLE_ENDIAN);
    for (int i = 0; i < pieces.size(); i++) {
      long layerId = owners.get(i).id();
      for (int chunk : pieces.get(i).chunks()) {
        ByteRange frame = pieces.get(i).index().frame(chunk);
        new ChunkAddress(storageId, layerId, frame.offset(), frame.length()).write(key);
        keys.addBytes(key, 0, ChunkAddress.BYTES);
      }
    }
    List<Column> columns = new ArrayList<>(writer.write(pieces).columns());
    columns.add(keys.build());
    return Batch.of(rows, columns);
  }
}
