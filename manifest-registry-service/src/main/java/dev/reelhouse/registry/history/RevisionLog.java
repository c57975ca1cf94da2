package dev.reelhouse.registry.history;

import com.google.common.collect.Lists;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.StoredHistory;
import dev.reelhouse.proto.versions.DatasetRevision;
import dev.reelhouse.proto.versions.ForkLink;
import dev.reelhouse.proto.versions.GetHistoryRequest;
import dev.reelhouse.registry.datasets.ForkRows;
import dev.reelhouse.registry.datasets.Head;
import dev.reelhouse.registry.datasets.Heads;
import dev.reelhouse.registry.datasets.RevisionRows;
import dev.reelhouse.service.Protos;
import org.springframework.stereotype.Component;

/** Lists a dataset's revisions and its lineage. */
@Component
final class RevisionLog {
  private static final int DEFAULT_LIMIT = 100;
  private static final int MAX_LIMIT = 10_000;

  private final Heads heads;
  private final RevisionRows revisions;
  private final ForkRows forks;

  RevisionLog(Heads heads, RevisionRows revisions, ForkRows forks) {
    this.heads = heads;
    this.revisions = revisions;
    this.forks = forks;
  }

  StoredHistory read(long storageId, GetHistoryRequest request) {
    if (Integer.toUnsignedLong(request.getLimit()) > MAX_LIMIT) {
      throw ReelhouseException.invalid("The limit must be from 1 to " + MAX_LIMIT);
    }
    Head head = heads.read(storageId);
    long newest =
        request.hasBefore()
            ? Math.min(head.revision(), Math.max(request.getBefore(), 0) - 1)
            : head.revision();
    int limit = request.getLimit() == 0 ? DEFAULT_LIMIT : request.getLimit();
    StoredHistory.Builder stored = StoredHistory.newBuilder();
    stored
        .getHistoryBuilder()
        .addAllRevisions(
            Lists.transform(revisions.list(storageId, newest, limit), RevisionLog::encode))
        .setHead(head.revision())
        .setOldest(head.oldestRevision())
        .setFrozen(head.frozen());
    for (ForkRows.Fork fork : forks.lineage(storageId)) {
      stored
          .addAncestorsBuilder()
          .setStorageId(fork.origin().parentId())
          .setLink(
              encode(fork)
                  .setDataset(fork.origin().parentName())
                  .setDeleted(fork.isParentDeleted()));
    }
    for (ForkRows.Fork fork : forks.forksOf(storageId)) {
      stored.addForksBuilder().setStorageId(fork.storageId()).setLink(encode(fork));
    }
    return stored.build();
  }

  private static DatasetRevision encode(RevisionRows.Revision revision) {
    return DatasetRevision.newBuilder()
        .setRevision(revision.number())
        .setTime(Protos.timestamp(Nanos.of(revision.createdAt())))
        .setUser(revision.author())
        .setChange(revision.change())
        .setLayersAdded(revision.layersAdded())
        .setLayersRemoved(revision.layersRemoved())
        .build();
  }

  private static ForkLink.Builder encode(ForkRows.Fork fork) {
    return ForkLink.newBuilder()
        .setRevision(fork.origin().parentRevision())
        .setWhere(fork.origin().filter())
        .setListedSegments(fork.origin().listedSegments())
        .setTime(Protos.timestamp(Nanos.of(fork.createdAt())))
        .setUser(fork.author());
  }
}
