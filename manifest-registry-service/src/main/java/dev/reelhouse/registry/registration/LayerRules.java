package dev.reelhouse.registry.registration;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.MergedColumns;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** Decides which new layers join a dataset: duplicates, schema conflicts, and its kind's limits. */
public final class LayerRules {
  private static final long MAX_BLUEPRINT_BYTES = 25 << 20;
  private static final long MAX_ASSET_BYTES = 300 << 20;
  private static final int MAX_ASSET_LAYERS = 12;

  private final DatasetRef.Holds holds;
  private final DuplicatePolicy duplicates;

  /** A layer that has each column that others conflicted with. */
  private final Map<Field, String> holders = new HashMap<>();

  public LayerRules(DatasetRef dataset, IfDuplicateBehavior onDuplicate) {
    this(dataset, DuplicatePolicy.of(onDuplicate));
  }

  LayerRules(DatasetRef dataset, DuplicatePolicy duplicates) {
    this.holds = dataset.holds();
    this.duplicates = duplicates;
  }

  /** Adds every layer, or throws why one cannot be added. */
  public void admitAll(Draft draft, List<Layer> layers) {
    for (ReelhouseException refusal : admit(draft, layers).values()) {
      throw refusal;
    }
  }

  /** Adds the layers that it can, in order, and says by layer id why it refused the others. */
  Map<Long, ReelhouseException> admit(Draft draft, List<Layer> layers) {
    Snapshot base = draft.snapshot();
    Map<Long, ReelhouseException> refused = new LinkedHashMap<>();
    List<Layer> wanted = new ArrayList<>();
    for (Layer layer : layers) {
      switch (duplicates.judge(base, layer.segmentId(), layer.name(), layer.source())) {
        case ADD -> wanted.add(duplicates.rank(base, layer));
        case REFUSE ->
            refused.put(
                layer.id(),
                duplicates.refusal(layer.segmentId(), layer.name(), layer.source().url()));
        case SKIP, IGNORE -> {}
      }
    }
    Set<Long> together = new HashSet<>();
    Snapshot trial = fitTogether(base, wanted, together);
    // The others get a turn each, since the layer that kept one out may be left out itself.
    holders.clear();
    for (Layer layer : wanted) {
      Layer old = base.layer(layer.segmentId(), layer.name());
      if (!together.contains(layer.id())) {
        Snapshot vacated = old == null ? trial : trial.without(old);
        if (findProblem(vacated, layer) instanceof String problem) {
          refused.put(
              layer.id(),
              refusal(
                  ErrorCode.INVALID_ARGUMENT,
                  layer.segmentId(),
                  layer.name(),
                  problem,
                  layer.source().url()));
          continue;
        }
        trial = vacated.with(layer);
      }
      Optional.ofNullable(old).ifPresent(draft::remove);
    }
    wanted.stream().filter(layer -> !refused.containsKey(layer.id())).forEach(draft::create);
    return refused;
  }

  /**
   * The dataset with the layers that can join at once, whose ids it puts in {@code fitting}. They
   * are checked without the ones that they replace, so that one request can change a column's type
   * everywhere. One that does not fit keeps its old layer, which the others must then suit.
   */
  private Snapshot fitTogether(Snapshot base, List<Layer> layers, Set<Long> fitting) {
    layers.forEach(layer -> fitting.add(layer.id()));
    while (true) {
      List<Layer> left = layers.stream().filter(layer -> fitting.contains(layer.id())).toList();
      Snapshot trial = base;
      for (Layer layer : left) {
        if (base.layer(layer.segmentId(), layer.name()) instanceof Layer old) {
          trial = trial.without(old);
        }
      }
      boolean keptAnOldLayer = false;
      for (Layer layer : left) {
        if (findProblem(trial, layer) == null) {
          trial = trial.with(layer);
        } else {
          fitting.remove(layer.id());
          keptAnOldLayer |= base.layer(layer.segmentId(), layer.name()) != null;
        }
      }
      if (!keptAnOldLayer) {
        return trial;
      }
    }
  }

  static ReelhouseException refusal(
      ErrorCode code, String segmentId, String layer, String problem, String url) {
    return new ReelhouseException(
        code, "Segment \"%s\", layer \"%s\": %s: %s".formatted(segmentId, layer, problem, url));
  }

  private @Nullable String findProblem(Snapshot dataset, Layer layer) {
    MergedColumns.Conflict conflict = dataset.columns().findConflict(layer.schema());
    if (conflict == null) {
      conflict = dataset.properties().findConflict(layer.properties().schema());
    }
    if (conflict != null) {
      return describe(dataset, conflict);
    }
    return switch (holds) {
      case BLUEPRINTS -> checkSize(dataset, layer, "blueprint", MAX_BLUEPRINT_BYTES);
      case ASSETS -> {
        if (!layer.schema().timelines().isEmpty()) {
          yield "asset datasets only accept static chunks, and this contains temporal data";
        }
        yield dataset.layerCount() >= MAX_ASSET_LAYERS
            ? "it would exceed the limit of " + MAX_ASSET_LAYERS + " layers in an asset dataset"
            : checkSize(dataset, layer, "asset", MAX_ASSET_BYTES);
      }
      case RECORDINGS -> null;
    };
  }

  private static @Nullable String checkSize(
      Snapshot dataset, Layer layer, String kind, long limit) {
    long bytes = layer.chunkBytes();
    for (Layer other : Snapshot.layersOf(dataset.segments(List.of(layer.segmentId())))) {
      bytes += other.chunkBytes();
    }
    return bytes <= limit
        ? null
        : "it would exceed the limit of %d MiB for a segment in %s datasets"
            .formatted(limit >> 20, kind);
  }

  private String describe(Snapshot dataset, MergedColumns.Conflict conflict) {
    String present = Fields.describeType(conflict.present());
    String added = Fields.describeType(conflict.added());
    if (present.equals(added)) {
      present += " " + new TreeMap<>(conflict.present().getMetadata());
      added += " " + new TreeMap<>(conflict.added().getMetadata());
    }
    return "schema incompatibility in column '%s': it is %s in %s, but %s in this file"
        .formatted(
            conflict.added().getName(),
            present,
            holders.computeIfAbsent(conflict.present(), field -> findHolder(dataset, field)),
            added);
  }

  private static String findHolder(Snapshot dataset, Field field) {
    Set<HashedSchema> checked = new HashSet<>();
    for (Segment segment : dataset.segments().values()) {
      for (Layer layer : segment.layers()) {
        for (HashedSchema schema : List.of(layer.schema(), layer.properties().schema())) {
          if (checked.add(schema) && schema.fields().contains(field)) {
            return layer.source().url();
          }
        }
      }
    }
    return "one of its own columns";
  }
}
