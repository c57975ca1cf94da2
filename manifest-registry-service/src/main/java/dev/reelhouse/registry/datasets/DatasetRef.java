package dev.reelhouse.registry.datasets;

import dev.reelhouse.proto.cloud.DatasetResponseMeta;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.DatasetKind;
import dev.reelhouse.service.Handles;

/** Which dataset a call is about, as the catalog's handle says. */
public record DatasetRef(long storageId, DatasetHandle handle) {
  public static DatasetRef of(DatasetHandle handle) {
    return new DatasetRef(Handles.storageId(handle), handle);
  }

  public DatasetKind kind() {
    return handle.getDatasetKind();
  }

  public DatasetResponseMeta meta(SegmentView snapshot) {
    return DatasetResponseMeta.newBuilder()
        .setEntryId(handle.getEntryId())
        .setDatasetRevision(snapshot.revision())
        .build();
  }
}
