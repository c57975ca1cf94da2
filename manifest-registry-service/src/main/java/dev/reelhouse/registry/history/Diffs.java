package dev.reelhouse.registry.history;

import com.google.common.collect.Lists;
import dev.reelhouse.proto.registry.DiffCall;
import dev.reelhouse.proto.versions.LayerChange;
import dev.reelhouse.proto.versions.LayerChanges;
import dev.reelhouse.proto.versions.RevisionRef;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Replies;
import java.util.List;
import java.util.Objects;
import org.springframework.stereotype.Component;

/** Compares two revisions, of one dataset or of two. */
@Component
final class Diffs {
  private static final int CHANGES_PER_REPLY = 2000;

  private final Heads heads;
  private final LayerRows layers;

  Diffs(Heads heads, LayerRows layers) {
    this.heads = heads;
    this.layers = layers;
  }

  /** The revision that a request means, which must be kept. */
  static long revision(Head head, RevisionRef ref) {
    return ref.hasRevision() ? head.checkKeeps(ref.getRevision()) : head.revision();
  }

  void send(DiffCall call, Replies<LayerChanges> replies) {
    long from = Handles.storageId(call.getFrom());
    long to = Handles.storageId(call.getTo());
    long fromRevision = revision(heads.read(from), call.getRequest().getFrom());
    long toRevision = revision(heads.read(to), call.getRequest().getTo());
    // Two registrations of one unchanged file are no difference.
    List<LayerChange> changes =
        layers.compare(from, fromRevision, to, toRevision).stream()
            .filter(
                found -> !found.sameContent() || !Objects.equals(found.fromUrl(), found.toUrl()))
            .map(Diffs::toChange)
            .toList();
    // Upkeep may have dropped either revision meanwhile.
    heads.read(from).checkKeeps(fromRevision);
    heads.read(to).checkKeeps(toRevision);
    LayerChanges compared =
        LayerChanges.newBuilder().setFromRevision(fromRevision).setToRevision(toRevision).build();
    if (changes.isEmpty()) {
      replies.send(compared);
    }
    for (List<LayerChange> part : Lists.partition(changes, CHANGES_PER_REPLY)) {
      replies.send(compared.toBuilder().addAllChanges(part).build());
    }
  }

  private static LayerChange toChange(LayerRows.Difference found) {
    LayerChange.Builder change =
        LayerChange.newBuilder()
            .setKind(found.sameContent() ? LayerChange.Kind.MOVED : LayerChange.Kind.REPLACED)
            .setSegmentId(found.segmentId())
            .setLayer(found.name());
    if (found.fromUrl() == null) {
      change.setKind(LayerChange.Kind.ADDED);
    } else {
      change.setFromUrl(found.fromUrl());
    }
    if (found.toUrl() == null) {
      change.setKind(LayerChange.Kind.REMOVED);
    } else {
      change.setToUrl(found.toUrl());
    }
    return change.build();
  }
}
