package dev.reelhouse.registry.live;

import com.google.common.collect.Lists;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.ErasedSegments;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LiveParts;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.springframework.dao.DataIntegrityViolationException;
import org.springframework.stereotype.Component;

/** Commits the parts that many streams have for one dataset. Each is taken or refused alone. */
@Component
final class PartCommits {
  /** The chunks of a stream that are numbered from {@code from} up to {@code to}. */
  record Slice(DatasetRef dataset, StreamRows.Key stream, long from, long to) {}

  /**
   * A slice that is in storage.
   *
   * @param result gets the number below which the stream's chunks are stored. If that is not the
   *     slice's end, the stream had passed the slice's start already, and nothing was added.
   */
  record Part(Slice slice, Layer layer, CompletableFuture<Long> result) {}

  private final Commits commits;
  private final StreamRows streams;
  private final LiveParts parts;
  private final StreamUpkeep upkeep;
  private final ErasedSegments erased;

  PartCommits(
      Commits commits,
      StreamRows streams,
      LiveParts parts,
      StreamUpkeep upkeep,
      ErasedSegments erased) {
    this.erased = erased;
    this.commits = commits;
    this.streams = streams;
    this.parts = parts;
    this.upkeep = upkeep;
  }

  /** Completes the result of each part, and throws nothing. Says whether any was added for sure. */
  boolean commit(List<Part> offered) {
    try {
      DatasetRef dataset = offered.getFirst().slice.dataset;
      List<Part> taken = new ArrayList<>();
      // It changes no layer of the dataset, and so makes no revision.
      commits.commit(
          dataset, StreamOutcomes.KIND, draft -> taken.addAll(add(dataset, draft, offered)));
      // Without a revision to look for, a commit that a crash lost can pass for one that landed.
      if (!taken.isEmpty() && !parts.exists(taken.getFirst().layer)) {
        throw tryAgain("The database lost a part");
      }
      taken.forEach(part -> part.result.complete(part.slice.to));
      return !taken.isEmpty();
    } catch (RuntimeException | Error e) {
      Throwable cause =
          e instanceof DataIntegrityViolationException
              ? tryAgain("A part's file was deleted before its commit")
              : e;
      offered.forEach(part -> part.result.completeExceptionally(cause));
      return false;
    }
  }

  /** Gives the parts that it added, and completes the others. */
  private List<Part> add(DatasetRef dataset, Draft draft, List<Part> offered) {
    Map<StreamRows.Key, StreamRows.Progress> known =
        streams.find(dataset, Lists.transform(offered, part -> part.slice.stream));
    Map<StreamRows.Key, Part> fresh = new LinkedHashMap<>();
    Predicate<String> isErased = erased.of(dataset.storageId());
    for (Part part : offered) {
      StreamRows.Progress stored = known.get(part.slice.stream);
      if (isErased.test(part.layer.segmentId())) {
        part.result.completeExceptionally(ErasedSegments.refusal());
      } else if (stored != null && stored.position() > part.slice.from) {
        part.result.complete(stored.position());
      } else if (fresh.putIfAbsent(part.slice.stream, part) != null) {
        part.result.completeExceptionally(tryAgain("The batch is being stored twice"));
      }
    }
    Map<Long, ReelhouseException> conflicts =
        parts.findConflicts(draft, toNewParts(draft, fresh.values(), known));
    List<Part> taken = new ArrayList<>();
    Map<StreamRows.Key, Long> positions = new HashMap<>();
    for (Part part : fresh.values()) {
      if (conflicts.get(part.layer.id()) instanceof ReelhouseException conflict) {
        part.result.completeExceptionally(conflict);
      } else {
        taken.add(part);
        positions.put(part.slice.stream, part.slice.to);
      }
    }
    if (!taken.isEmpty()) {
      parts.add(draft, toNewParts(draft, taken, streams.advance(dataset, positions)), 0);
      upkeep.schedule();
    }
    return taken;
  }

  private static List<LiveParts.NewPart> toNewParts(
      Draft draft, Collection<Part> parts, Map<StreamRows.Key, StreamRows.Progress> streams) {
    return parts.stream()
        .map(
            part ->
                new LiveParts.NewPart(
                    streams.get(part.slice.stream) instanceof StreamRows.Progress known
                        ? known.id()
                        : 0,
                    part.layer.registeredAt(draft.nextNanos())))
        .toList();
  }

  private static ReelhouseException tryAgain(String cause) {
    return new ReelhouseException(ErrorCode.CONFLICT, cause + "; try again");
  }
}
