package dev.reelhouse.registry.live;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.streams.AppendChunksCall;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.ErasedSegments;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.rrd.EncodedChunk;
import dev.reelhouse.rrd.rows.StreamMerger;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.Task;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import org.springframework.stereotype.Component;

/** Stores each batch of a stream as a part. */
@Component
final class StreamAppends {
  /** The chunks are decoded, merged and encoded again. */
  private static final int COPIES = 3;

  /** What the sender must change. Any other failure may pass. */
  private static final Set<ErrorCode> BAD_CHUNK =
      Set.of(ErrorCode.INVALID_ARGUMENT, ErrorCode.DAMAGED_DATA, ErrorCode.LIMIT_EXCEEDED);

  private final PartWriter writer;
  private final StreamOutcomes outcomes;
  private final ErasedSegments erased;
  private final MemoryAccount memory;

  /** A fleet's batches all arrive at once. Merging them all at once would starve other threads. */
  private final Semaphore cores = new Semaphore(Runtime.getRuntime().availableProcessors(), true);

  StreamAppends(
      PartWriter writer, StreamOutcomes outcomes, ErasedSegments erased, MemoryBudget budget) {
    this.erased = erased;
    this.writer = writer;
    this.outcomes = outcomes;
    memory = budget.account("live parts", budget.workBytes() / 2);
  }

  void append(AppendChunksCall call) {
    try {
      Names.check("recording id", call.getSegmentId());
      erased.check(DatasetRef.of(call.getEntry()).storageId(), call.getSegmentId());
      storeUpToBadChunk(call, 0, call.getChunksCount());
    } catch (ReelhouseException e) {
      if (BAD_CHUNK.contains(e.code()) || e.code() == ErrorCode.FAILED_PRECONDITION) {
        outcomes.note(
            DatasetRef.of(call.getEntry()),
            call.getSegmentId(),
            Task.Status.FAILED,
            e.getMessage());
      }
      throw e;
    }
  }

  /** Finds a bad chunk by halving, so that good batches need no check of each chunk. */
  private void storeUpToBadChunk(AppendChunksCall call, int from, int to) {
    try {
      // It goes round again only if an earlier call has stored some of the chunks.
      for (int next = from; next < to; ) {
        long stored = Workers.await(store(call, next, to));
        next = Math.clamp(stored - call.getPosition(), 0, to);
      }
    } catch (ReelhouseException e) {
      if (to - from == 1 || !BAD_CHUNK.contains(e.code())) {
        throw e;
      }
      int middle = from + (to - from) / 2;
      storeUpToBadChunk(call, from, middle);
      storeUpToBadChunk(call, middle, to);
    }
  }

  private CompletableFuture<Long> store(AppendChunksCall call, int from, int to) {
    List<ArrowMsg> chunks = call.getChunksList().subList(from, to);
    long plainBytes = 0;
    for (ArrowMsg chunk : chunks) {
      plainBytes +=
          Math.clamp(chunk.getUncompressedSize(), chunk.getPayload().size(), Integer.MAX_VALUE);
    }
    try (Reservation _ = memory.reserve(COPIES * plainBytes)) {
      List<EncodedChunk> merged = merge(chunks);
      var slice =
          new PartCommits.Slice(
              DatasetRef.of(call.getEntry()),
              new StreamRows.Key(call.getSender(), call.getSegmentId()),
              call.getPosition() + from,
              call.getPosition() + to);
      return writer.add(slice, merged, call.getIsBehind() || chunks.size() < call.getChunksCount());
    }
  }

  private List<EncodedChunk> merge(List<ArrowMsg> chunks) {
    Rpcs.acquire(cores);
    try {
      List<EncodedChunk> merged = new ArrayList<>();
      StreamMerger merger = new StreamMerger(merged::add);
      chunks.forEach(merger::add);
      merger.finish();
      return merged;
    } finally {
      cores.release();
    }
  }
}
