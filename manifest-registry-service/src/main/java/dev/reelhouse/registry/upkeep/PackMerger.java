package dev.reelhouse.registry.upkeep;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.LayerSpans;
import dev.reelhouse.registry.datasets.LayerSpans.PackUse;
import dev.reelhouse.registry.packs.PackSpan;
import dev.reelhouse.registry.packs.PackWriter;
import dev.reelhouse.registry.packs.Packs;
import dev.reelhouse.service.Rpcs;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.springframework.core.annotation.Order;
import org.springframework.stereotype.Component;

/** Rewrites a dataset's small packs, and those that are mostly unused, into full ones. */
@Component
@Order(2)
final class PackMerger implements Upkeep {
  private static final long SMALL_BYTES = PackWriter.TARGET_BYTES / 4;

  /** A merge rewrites a row for each layer, so the routine waits until it gains something. */
  private static final int SMALL_PACKS_WORTH_A_ROUTINE_MERGE = 16;

  record Merged(int from, long into) {}

  private final Heads heads;
  private final LayerSpans spans;
  private final Packs packs;
  private final SpanMoves moves;

  PackMerger(Heads heads, LayerSpans spans, Packs packs, SpanMoves moves) {
    this.heads = heads;
    this.spans = spans;
    this.packs = packs;
    this.moves = moves;
  }

  @Override
  public void run(UpkeepPlan plan, Consumer<String> report) {
    if (!plan.request().getCompact()) {
      return;
    }
    List<Long> datasets = heads.live(plan.dataset());
    List<Merged> merged = new ArrayList<>();
    ReelhouseException failure = null;
    for (long dataset : datasets) {
      Rpcs.checkNotCancelled();
      try {
        choose(dataset, plan.routine()).ifPresent(chosen -> merged.add(merge(dataset, chosen)));
      } catch (ReelhouseException e) {
        // One damaged pack must not keep the other datasets from being merged.
        failure = e;
      }
    }
    report.accept(
        "Merged %d manifest packs into %d"
            .formatted(
                merged.stream().mapToInt(Merged::from).sum(),
                merged.stream().mapToLong(Merged::into).sum()));
    if (failure != null) {
      throw failure;
    }
  }

  /** The packs that are worth merging. What other datasets use of a pack counts too. */
  private Optional<List<Long>> choose(long dataset, boolean routine) {
    List<PackUse> chosen =
        spans.packsOf(dataset).stream()
            .filter(pack -> pack.size() < SMALL_BYTES || isSparse(pack))
            .toList();
    boolean worthIt =
        chosen.size() >= (routine ? SMALL_PACKS_WORTH_A_ROUTINE_MERGE : 2)
            || chosen.stream()
                .anyMatch(pack -> isSparse(pack) && (!routine || pack.size() >= SMALL_BYTES));
    return worthIt ? Optional.of(chosen.stream().map(PackUse::packId).toList()) : Optional.empty();
  }

  private static boolean isSparse(PackUse pack) {
    return pack.size() > 2 * pack.usedBytes();
  }

  @CanIgnoreReturnValue
  Merged merge(long dataset, List<Long> packIds) {
    List<Map.Entry<Long, PackSpan>> layers = List.copyOf(spans.inPacks(packIds).entrySet());
    Map<PackSpan, PackSpan> copies = new HashMap<>();
    Map<Long, PackSpan> moved = new HashMap<>();
    try (PackWriter writer = packs.newWriter()) {
      packs.forEach(
          layers,
          Map.Entry::getValue,
          (layer, index) -> {
            PackSpan copy =
                copies.computeIfAbsent(
                    layer.getValue(), span -> writer.add(index, packs.properties(span)));
            moved.put(layer.getKey(), copy);
            return true;
          });
      writer.finish();
    }
    moves.commit(dataset, packIds, moved);
    return new Merged(
        packIds.size(), copies.values().stream().mapToLong(PackSpan::packId).distinct().count());
  }
}
