package dev.reelhouse.registry.registration;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.ConvertCall;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Layer;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One row of a registration's answer: a store of a file, or a file that has none to offer. */
final class Candidate {
  final Source source;

  /** Empty if the file could not be read. */
  final String segmentId;

  /** Set if there is something to commit. */
  @Nullable Layer layer;

  @Nullable ReelhouseException failure;

  /** The source needs a scan or a conversion, which a task will do. */
  boolean deferred;

  /** The conversion that it waits for, which other segments of its source may share. */
  ConvertCall.@Nullable Builder run;

  /** What its conversion left out or left undecoded. */
  List<String> warnings = List.of();

  Candidate(Source source, String segmentId) {
    this.source = source;
    this.segmentId = segmentId;
  }

  static Candidate failed(Source source, ReelhouseException failure) {
    Candidate candidate = new Candidate(source, "");
    candidate.failure = failure;
    return candidate;
  }

  /** A later call has emptied this one's place, which undoes it. */
  void withdraw() {
    layer = null;
    failure = null;
  }

  /** Commits the layers that may join, and notes why the others may not. */
  static void admit(List<Candidate> candidates, LayerRules rules, Draft draft) {
    List<Layer> layers =
        candidates.stream()
            .filter(candidate -> candidate.failure == null)
            .map(candidate -> candidate.layer)
            .filter(Objects::nonNull)
            .toList();
    Map<Long, ReelhouseException> refused = rules.admit(draft, layers);
    for (Candidate candidate : candidates) {
      if (candidate.layer != null && refused.containsKey(candidate.layer.id())) {
        candidate.failure = refused.get(candidate.layer.id());
      }
    }
  }

  /** Whether it was left out, because the dataset has that layer already. */
  boolean isSkipped() {
    return layer == null && failure == null && !deferred;
  }

  /** What the task should say: why it failed, or what is odd about a file that registered. */
  @Nullable String message() {
    if (failure != null) {
      return failure.getMessage();
    }
    if (layer != null && !warnings.isEmpty()) {
      return String.join(". ", warnings) + ": " + source.url();
    }
    if (layer == null || !layer.file().unfinished()) {
      return null;
    }
    long left = layer.file().size() - layer.file().indexedBytes();
    return ("The file is truncated or still being written: %d complete chunks are registered, %s."
            + " Register it again with overwrite once it is complete: %s")
        .formatted(
            layer.chunks(),
            left > 0 ? "and " + left + " bytes after them are not" : "and it has no end marker",
            source.url());
  }
}
