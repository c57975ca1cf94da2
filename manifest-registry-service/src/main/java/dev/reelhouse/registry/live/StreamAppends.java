package dev.reelhouse.registry.live;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.streams.AppendChunksCall;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LiveParts;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.live.StreamRows.LiveStream;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.registry.registration.ManagedLayers;
import dev.reelhouse.registry.registration.NewLayers;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.rrd.rows.StreamMerger;
import dev.reelhouse.tasks.Task;
import java.util.List;
import java.util.Set;
import org.springframework.stereotype.Component;

/** Stores each batch of a stream as a part. */
@Component
final class StreamAppends {
  /** The chunks are decoded, merged and encoded again. */
  private static final int COPIES = 3;

  /** What the sender must change. Any other failure may pass. */
  private static final Set<ErrorCode> BAD_CHUNK =
      Set.of(ErrorCode.INVALID_ARGUMENT, ErrorCode.DAMAGED_DATA, ErrorCode.LIMIT_EXCEEDED);

  private final StreamRows streams;
  private final StreamCompaction compaction;
  private final LiveParts parts;
  private final Heads heads;
  private final Commits commits;
  private final ManagedLayers managed;
  private final Packs packs;
  private final Tasks tasks;
  private final MemoryAccount memory;

  StreamAppends(
      StreamRows streams,
      StreamCompaction compaction,
      LiveParts parts,
      Heads heads,
      Commits commits,
      ManagedLayers managed,
      Packs packs,
      Tasks tasks,
      MemoryBudget budget) {
    this.streams = streams;
    this.compaction = compaction;
    this.parts = parts;
    this.heads = heads;
    this.commits = commits;
    this.managed = managed;
    this.packs = packs;
    this.tasks = tasks;
    memory = budget.account("live parts", budget.workBytes() / 2);
  }

  void append(AppendChunksCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    try {
      Heads.checkWritable(heads.read(dataset.storageId()));
      Names.check("recording id", call.getSegmentId());
      long stored = streams.position(call.getSender(), dataset, call.getSegmentId());
      int count = call.getChunksCount();
      storeUpToBadChunk(call, Math.clamp(stored - call.getPosition(), 0, count), count);
    } catch (ReelhouseException e) {
      if (BAD_CHUNK.contains(e.code()) || e.code() == ErrorCode.FAILED_PRECONDITION) {
        noteFailure(dataset, call.getSegmentId(), e.getMessage());
      }
      throw e;
    }
  }

  void noteFailure(DatasetRef dataset, String segmentId, String cause) {
    tasks.submit(
        dataset.storageId(),
        Task.ended(StreamCompaction.OUTCOME, segmentId, Task.Status.FAILED, cause));
  }

  /** Finds a bad chunk by halving, so that good batches need no check of each chunk. */
  private void storeUpToBadChunk(AppendChunksCall call, int from, int to) {
    try {
      if (from < to) {
        store(call, from, to);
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

  private void store(AppendChunksCall call, int from, int to) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    String segmentId = call.getSegmentId();
    Layer part = write(dataset, segmentId, call.getChunksList().subList(from, to));
    long first = call.getPosition();
    // It changes no layer of the dataset, and so makes no revision.
    commits.commit(
        dataset,
        StreamCompaction.OUTCOME,
        draft -> {
          LiveStream stream =
              streams.advance(call.getSender(), dataset, segmentId, first + from, first + to);
          parts.add(draft, stream.id(), part.registeredAt(draft.nextNanos()), 0);
          compaction.schedule(stream);
        });
  }

  private Layer write(DatasetRef dataset, String segmentId, List<ArrowMsg> chunks) {
    long plainBytes = 0;
    for (ArrowMsg chunk : chunks) {
      plainBytes +=
          Math.clamp(chunk.getUncompressedSize(), chunk.getPayload().size(), Integer.MAX_VALUE);
    }
    try (Reservation _ = memory.reserve(COPIES * plainBytes);
        NewLayers pending = new NewLayers(packs);
        ManagedLayers.Writer writer = managed.newWriter(dataset, segmentId, LiveParts.NAME)) {
      StreamMerger merger = new StreamMerger(writer::add);
      chunks.forEach(merger::add);
      merger.finish();
      Layer part = writer.store(pending);
      pending.finish();
      return part;
    }
  }
}
