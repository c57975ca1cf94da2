package dev.reelhouse.registry.upkeep;

import com.google.common.primitives.Longs;
import dev.reelhouse.common.ReelhouseException;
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
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Rewrites a dataset's small packs, and those that are mostly unused, into full ones. */
@Component
@Order(2)
final class PackMerger implements Upkeep {
  private static final long SMALL_BYTES = PackWriter.TARGET_BYTES / 4;

  /** Replicas load a dataset anew after a merge, so the routine waits until it gains something. */
  private static final int SMALL_PACKS_WORTH_A_ROUTINE_MERGE = 16;

  private record Pack(long id, long size, long usedBytes) {
    boolean isSparse() {
      return size > 2 * usedBytes;
    }
  }

  private record Indexed(long layerId, PackSpan span) {}

  private record Merged(int from, long into) {}

  private final JdbcClient jdbc;
  private final Packs packs;
  private final SpanMoves moves;

  PackMerger(JdbcClient jdbc, Packs packs, SpanMoves moves) {
    this.jdbc = jdbc;
    this.packs = packs;
    this.moves = moves;
  }

  @Override
  public void run(UpkeepPlan plan, Consumer<String> report) {
    if (!plan.request().getCompact()) {
      return;
    }
    List<Long> datasets =
        jdbc.sql(
                "SELECT id FROM registry.datasets WHERE id = coalesce(?, id) AND dropped_at IS NULL")
            .param(plan.dataset())
            .query((row, _) -> row.getLong(1))
            .list();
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
    List<Pack> chosen =
        jdbc
            .sql(
                """
                SELECT id, size, (
                  SELECT sum(index_bytes + packed_property_bytes + 16) FROM registry.layers WHERE pack_id = o.id) AS used
                FROM registry.objects o WHERE id IN (
                  SELECT pack_id FROM registry.members JOIN registry.layers l ON l.id = layer_id WHERE dataset_id = ?)
                """)
            .param(dataset)
            .query(
                (row, _) -> new Pack(row.getLong("id"), row.getLong("size"), row.getLong("used")))
            .list()
            .stream()
            .filter(pack -> pack.size() < SMALL_BYTES || pack.isSparse())
            .toList();
    boolean worthIt =
        chosen.size() >= (routine ? SMALL_PACKS_WORTH_A_ROUTINE_MERGE : 2)
            || chosen.stream()
                .anyMatch(pack -> pack.isSparse() && (!routine || pack.size() >= SMALL_BYTES));
    return worthIt ? Optional.of(chosen.stream().map(Pack::id).toList()) : Optional.empty();
  }

  private Merged merge(long dataset, List<Long> packIds) {
    List<Indexed> layers =
        jdbc.sql(
                """
                SELECT id, pack_id, pack_offset, index_bytes, packed_property_bytes FROM registry.layers
                WHERE pack_id = ANY (?) ORDER BY segment_id COLLATE "C"
                """)
            .param(Longs.toArray(packIds))
            .query(
                (row, _) ->
                    new Indexed(
                        row.getLong("id"),
                        new PackSpan(
                            row.getLong("pack_id"),
                            row.getLong("pack_offset"),
                            row.getInt("index_bytes"),
                            row.getInt("packed_property_bytes"))))
            .list();
    Map<PackSpan, PackSpan> copies = new HashMap<>();
    Map<Long, PackSpan> moved = new HashMap<>();
    try (PackWriter writer = packs.newWriter()) {
      packs.forEach(
          layers,
          Indexed::span,
          (layer, index) -> {
            PackSpan copy =
                copies.computeIfAbsent(
                    layer.span(), span -> writer.add(index, packs.properties(span)));
            moved.put(layer.layerId(), copy);
            return true;
          });
      writer.finish();
    }
    moves.commit(dataset, packIds, moved);
    return new Merged(
        packIds.size(), copies.values().stream().mapToLong(PackSpan::packId).distinct().count());
  }
}
