package dev.reelhouse.registry.previews;

import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.thumbnails.CameraThumbnails;
import dev.reelhouse.proto.thumbnails.LayerThumbnails;
import dev.reelhouse.proto.thumbnails.Thumbnail;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.derived.Derivation;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.service.Rpcs;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import org.apache.arrow.vector.types.pojo.Field;

/** Derives a few small frames of each of a layer's cameras, evenly spread over its rows. */
abstract class ThumbnailDerivation implements Derivation {
  private static final int VERSION = 1;
  private static final int FRAMES = 8;
  private static final int MAX_CAMERAS = 16;

  /** Is offered a row's picture, and says whether it took it. */
  interface FrameTaker {
    boolean take(Chunk chunk, int row, ByteBuffer picture);
  }

  private final Set<String> components;
  private final MemoryAccount reading;

  ThumbnailDerivation(String kind, Set<String> components, MemoryBudget budget) {
    this.components = components;
    reading = budget.account(kind, budget.heapBytes() / 3);
  }

  /** Adds the frames of one camera. A failure's message is stored, and shown in their place. */
  abstract void addFrames(ComponentChunks pictures, CameraThumbnails.Builder camera)
      throws IOException;

  @Override
  public final int version() {
    return VERSION;
  }

  @Override
  public final boolean appliesTo(Layer layer) {
    return !cameras(layer).isEmpty();
  }

  final boolean isCamera(Field column) {
    return ComponentChunks.isOneOf(column, components);
  }

  final List<Field> cameras(Layer layer) {
    return layer.schema().fields().stream().filter(this::isCamera).toList();
  }

  @Override
  public final byte[] derive(Layer layer, StoredLayer chunks) {
    LayerThumbnails.Builder all = LayerThumbnails.newBuilder();
    for (Field field : cameras(layer)) {
      ComponentChunks pictures = ComponentChunks.of(chunks, field);
      CameraThumbnails.Builder camera = all.addCamerasBuilder().setEntity(pictures.entity());
      if (all.getCamerasCount() > MAX_CAMERAS) {
        camera.setProblem("Only the first " + MAX_CAMERAS + " cameras have thumbnails");
        continue;
      }
      try (Reservation _ =
          reading.reserve(Math.min(pictures.readingBytes(), reading.limitBytes()))) {
        addFrames(pictures, camera);
      } catch (IOException e) {
        camera.setProblem(Objects.toString(e.getMessage(), "A picture is damaged"));
      }
    }
    return all.build().toByteArray();
  }

  /** Offers the rows of each eighth of the camera until one is taken, and reads no other chunk. */
  static void pickFrames(ComponentChunks pictures, FrameTaker taker) {
    ChunkIndex index = pictures.layer().index();
    List<Integer> numbers = pictures.numbers();
    long stride = Math.ceilDiv(numbers.stream().mapToLong(index::rows).sum(), FRAMES);
    long[] wanted = {0};
    long rowsBefore = 0;
    for (int number : numbers) {
      long first = rowsBefore;
      rowsBefore += index.rows(number);
      if (wanted[0] >= rowsBefore) {
        continue;
      }
      Rpcs.checkNotCancelled();
      pictures
          .layer()
          .forEachChunk(
              List.of(number),
              chunk -> {
                Column cells = pictures.cells(chunk);
                for (int row = 0; cells != null && row < cells.length(); row++) {
                  if (first + row >= wanted[0]
                      && ComponentChunks.hasInstance(cells, row)
                      && taker.take(chunk, row, blob(cells.items(), cells.offset(row)))) {
                    wanted[0] = ((first + row) / stride + 1) * stride;
                  }
                }
              });
    }
  }

  /** A blob is a list of bytes, or binary. */
  private static ByteBuffer blob(Column blobs, int row) {
    if (blobs.children().isEmpty()) {
      return blobs.getBytes(row);
    }
    ByteBuffer bytes = blobs.items().values();
    return bytes.slice(
        bytes.position() + blobs.offset(row), blobs.offset(row + 1) - blobs.offset(row));
  }

  static byte[] copy(ByteBuffer picture) {
    byte[] bytes = new byte[picture.remaining()];
    picture.get(picture.position(), bytes);
    return bytes;
  }

  static Thumbnail.Builder frameAt(Chunk chunk, int row) {
    Thumbnail.Builder frame = Thumbnail.newBuilder();
    chunk.times().forEach((timeline, times) -> frame.putTimes(timeline.name(), times.getLong(row)));
    return frame;
  }
}
