package dev.reelhouse.gateway.fetch;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.rrd.ChunkAddress;
import dev.reelhouse.rrd.FrameChecksum;
import dev.reelhouse.rrd.LayerFile;
import dev.reelhouse.storage.ByteRange;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** The chunks of one fetch, each once and in file order, handed out a slice at a time. */
final class FetchPlan {
  private static final Comparator<ChunkAddress> FILE_ORDER =
      Comparator.comparingLong(ChunkAddress::storageId)
          .thenComparingLong(ChunkAddress::layerId)
          .thenComparingLong(ChunkAddress::offset);

  private final List<ChunkAddress> chunks;
  private final Map<LayerFiles.Id, LayerFile> files;
  private int next;

  /** How much of the next chunk has been handed out. */
  private int partDone;

  /** Shared by the parts of the chunk that is being handed out. */
  private FrameChecksum checksum = new FrameChecksum(0);

  FetchPlan(
      List<ChunkAddress> keys,
      Function<List<LayerFiles.Id>, Map<LayerFiles.Id, LayerFile>> locate) {
    ChunkAddress[] sorted = keys.toArray(ChunkAddress[]::new);
    Arrays.sort(sorted, FILE_ORDER);
    chunks = new ArrayList<>(sorted.length);
    List<LayerFiles.Id> layers = new ArrayList<>();
    for (ChunkAddress chunk : sorted) {
      if (chunks.isEmpty() || !sameLayer(chunks.getLast(), chunk)) {
        layers.add(LayerFiles.Id.of(chunk));
      } else if (chunk.equals(chunks.getLast())) {
        continue;
      } else if (chunk.offset() < chunks.getLast().frame().end()) {
        throw ReelhouseException.invalid("Two values of chunk_key overlap");
      }
      chunks.add(chunk);
    }
    files = locate.apply(layers);
  }

  boolean hasNext() {
    return next < chunks.size();
  }

  boolean nextIsLocal() {
    return isLocal(chunks.get(next));
  }

  /** A slice in S3 keeps to one object, so that the requests for several go out side by side. */
  Slice next(int maxBytes) {
    int room = maxBytes - Slice.PREFIX_BYTES;
    if (partDone > 0 || chunks.get(next).length() > room) {
      return nextPart(room);
    }
    List<Slice.Run> runs = new ArrayList<>();
    boolean local = nextIsLocal();
    do {
      ChunkAddress first = chunks.get(next);
      List<ByteRange> frames = new ArrayList<>();
      while (nextFits(room) && sameLayer(first, chunks.get(next))) {
        frames.add(chunks.get(next++).frame());
        room -= frames.getLast().length();
      }
      runs.add(new Slice.Run(file(first), frames));
    } while (local && nextFits(room) && nextIsLocal());
    return new Slice.Chunks(runs, maxBytes - room, local);
  }

  private Slice nextPart(int room) {
    ChunkAddress chunk = chunks.get(next);
    if (partDone == 0) {
      checksum = new FrameChecksum(chunk.length());
    }
    int left = chunk.length() - partDone;
    int length = Math.ceilDiv(left, Math.ceilDiv(left, room));
    ByteRange part = new ByteRange(chunk.offset() + partDone, length);
    partDone += length;
    if (length == left) {
      partDone = 0;
      next++;
    }
    return new Slice.Part(file(chunk), chunk.frame(), part, checksum);
  }

  private boolean nextFits(int room) {
    return hasNext() && chunks.get(next).length() <= room;
  }

  private boolean isLocal(ChunkAddress chunk) {
    return file(chunk).object().location().isLocal();
  }

  private LayerFile file(ChunkAddress chunk) {
    return requireNonNull(files.get(LayerFiles.Id.of(chunk)));
  }

  private static boolean sameLayer(ChunkAddress a, ChunkAddress b) {
    return a.layerId() == b.layerId() && a.storageId() == b.storageId();
  }
}
