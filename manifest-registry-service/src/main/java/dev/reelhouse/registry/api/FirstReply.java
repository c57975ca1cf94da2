package dev.reelhouse.registry.api;

import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.DatasetResponseMeta;
import dev.reelhouse.service.Protos;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Holds what only the first reply of a stream carries. */
public final class FirstReply {
  private @Nullable DatasetResponseMeta meta;

  public FirstReply(Tuid entryId, long revision) {
    this.meta = meta(entryId, revision);
  }

  public static DatasetResponseMeta meta(Tuid entryId, long revision) {
    return DatasetResponseMeta.newBuilder()
        .setEntryId(Protos.entryId(entryId))
        .setDatasetRevision(revision)
        .build();
  }

  /** Sets the dataset and revision on a reply, if it is the first. */
  public void mark(Consumer<DatasetResponseMeta> setter) {
    if (meta != null) {
      setter.accept(meta);
      meta = null;
    }
  }
}
