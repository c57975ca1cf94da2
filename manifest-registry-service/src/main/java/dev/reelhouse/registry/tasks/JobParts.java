package dev.reelhouse.registry.tasks;

import com.google.common.collect.Lists;
import java.util.List;

/** Cuts the layers of a job that reads a little of each into parts for its children. */
public final class JobParts {
  private static final int MIN_LAYERS = 1000;

  /** Each part of an index has files of its own to store, copy and merge. */
  private static final int MAX_PARTS = 8;

  private JobParts() {}

  /** Empty if the job is too small to gain from children. */
  public static <T> List<List<T>> of(List<T> layers) {
    int parts = Math.min(layers.size() / MIN_LAYERS, MAX_PARTS);
    return parts < 2 ? List.of() : Lists.partition(layers, Math.ceilDiv(layers.size(), parts));
  }
}
