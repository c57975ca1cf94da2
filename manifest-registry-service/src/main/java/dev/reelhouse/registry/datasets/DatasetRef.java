package dev.reelhouse.registry.datasets;

import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.DatasetKind;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Protos;

/** Which dataset a call is about. {@link #of} decodes the catalog's handle, at the edge. */
public record DatasetRef(long storageId, Tuid entryId, Holds holds) {
  /** What a dataset's segments are. */
  public enum Holds {
    RECORDINGS,
    BLUEPRINTS,
    ASSETS
  }

  public static DatasetRef of(DatasetHandle handle) {
    var id = handle.getEntryId().getId();
    return new DatasetRef(
        Handles.storageId(handle),
        new Tuid(id.getTimeNs(), id.getInc()),
        switch (handle.getDatasetKind()) {
          case DATASET_KIND_BLUEPRINT -> Holds.BLUEPRINTS;
          case DATASET_KIND_ASSET -> Holds.ASSETS;
          default -> Holds.RECORDINGS;
        });
  }

  /** For background work that reads a dataset's snapshots, and does not know its entry. */
  public static DatasetRef withoutEntry(long storageId) {
    return new DatasetRef(storageId, new Tuid(0, 0), Holds.RECORDINGS);
  }

  public boolean holdsBlueprints() {
    return holds == Holds.BLUEPRINTS;
  }

  /** Encodes it, for a reply, a row or a task's payload. */
  public DatasetHandle handle() {
    return Handles.of(
        Protos.entryId(entryId),
        storageId,
        switch (holds) {
          case RECORDINGS -> DatasetKind.DATASET_KIND_RECORDING;
          case BLUEPRINTS -> DatasetKind.DATASET_KIND_BLUEPRINT;
          case ASSETS -> DatasetKind.DATASET_KIND_ASSET;
        });
  }
}
