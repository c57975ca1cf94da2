package dev.reelhouse.catalog.entries;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.DatasetDetails;
import dev.reelhouse.proto.cloud.DatasetPolicy;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.TableDetails;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Protos;
import jakarta.persistence.Column;
import jakarta.persistence.Entity;
import jakarta.persistence.EnumType;
import jakarta.persistence.Enumerated;
import jakarta.persistence.Id;
import jakarta.persistence.Table;
import java.util.Optional;
import java.util.UUID;
import org.hibernate.annotations.DynamicUpdate;
import org.jspecify.annotations.Nullable;

/** A dataset or a table. Only {@link Catalog} changes one, under its row lock. */
@Entity
@DynamicUpdate
@Table(name = "entries")
public class Entry {
  @Id private long storageId;

  @Column(updatable = false)
  private UUID id;

  private String name;

  @Enumerated(EnumType.STRING)
  private Kind kind;

  private @Nullable Long owner;
  private @Nullable UUID blueprintDataset;
  private @Nullable UUID assetDataset;
  private @Nullable String defaultBlueprint;
  private @Nullable String defaultSegmentTableBlueprint;
  private byte @Nullable [] policy;
  private boolean frozen;
  private long createdAt;
  private long updatedAt;

  @SuppressWarnings("NullAway.Init") // Hibernate sets the fields.
  Entry() {}

  Entry(long storageId, Tuid id, String name, Kind kind, long nowNanos) {
    this.storageId = storageId;
    this.id = uuid(id);
    this.name = name;
    this.kind = kind;
    this.createdAt = nowNanos;
    this.updatedAt = nowNanos;
  }

  /** An id as the database holds it. */
  static UUID uuid(Tuid id) {
    return new UUID(id.timeNanos(), id.counter());
  }

  private static Tuid tuid(UUID id) {
    return new Tuid(id.getMostSignificantBits(), id.getLeastSignificantBits());
  }

  /** A new hidden dataset that this entry owns. */
  Entry newHidden(Kind hiddenKind, long nowNanos) {
    String hiddenName = EntryNames.hidden(hiddenKind, id());
    Entry hidden = new Entry(RandomIds.next(), Tuid.next(), hiddenName, hiddenKind, nowNanos);
    hidden.owner = storageId;
    return hidden;
  }

  /** A new dataset with the settings of this one, and no links yet. */
  Entry newFork(String forkName, long nowNanos) {
    Entry fork = new Entry(RandomIds.next(), Tuid.next(), forkName, kind, nowNanos);
    fork.setDefaultBlueprints(defaultBlueprint, defaultSegmentTableBlueprint);
    fork.policy = policy;
    return fork;
  }

  /** The id of the blueprint or asset dataset that this links to. */
  Optional<Tuid> link(Kind hiddenKind) {
    return Optional.ofNullable(
            hiddenKind == Kind.BLUEPRINT_DATASET ? blueprintDataset : assetDataset)
        .map(Entry::tuid);
  }

  void freeze() {
    frozen = true;
  }

  boolean isFrozen() {
    return frozen;
  }

  public void checkNotFrozen() {
    if (frozen) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          "'%s' is frozen. Fork %s to make changes"
              .formatted(name, kind == Kind.TABLE ? "its dataset" : "it"));
    }
  }

  public long storageId() {
    return storageId;
  }

  public Tuid id() {
    return tuid(id);
  }

  public String name() {
    return name;
  }

  public Kind kind() {
    return kind;
  }

  long createdAt() {
    return createdAt;
  }

  @Nullable Long owner() {
    return owner;
  }

  boolean hasBlueprintDataset() {
    return blueprintDataset != null;
  }

  boolean hasAssetDataset() {
    return assetDataset != null;
  }

  void rename(String newName) {
    name = newName;
  }

  void linkBlueprints(@Nullable Entry dataset) {
    blueprintDataset = dataset == null ? null : dataset.id;
  }

  void linkAssets(@Nullable Entry dataset) {
    assetDataset = dataset == null ? null : dataset.id;
  }

  void setDefaultBlueprints(@Nullable String segment, @Nullable String segmentTableSegment) {
    defaultBlueprint = segment;
    defaultSegmentTableBlueprint = segmentTableSegment;
  }

  void setPolicy(DatasetPolicy newPolicy) {
    policy = newPolicy.toByteArray();
  }

  /** Moves {@code updated_at} forward, also when this replica's clock is behind another's. */
  void touch(long nowNanos) {
    updatedAt = Math.max(nowNanos, updatedAt + 1);
  }

  /** The details, given when the registry last changed the entry's data. */
  EntryDetails details(long committedAtNanos) {
    return EntryDetails.newBuilder()
        .setId(Protos.entryId(id()))
        .setName(name)
        .setEntryKind(kind.entryKind)
        .setCreatedAt(Protos.timestamp(createdAt))
        .setUpdatedAt(Protos.timestamp(Math.max(updatedAt, committedAtNanos)))
        .build();
  }

  /** The details as far as the catalog knows them, which for a table is in full. */
  public EntryDetails details() {
    return details(0);
  }

  DatasetHandle handle() {
    return Handles.of(Protos.entryId(id()), storageId, kind.datasetKind);
  }

  DatasetDetails datasetDetails() {
    DatasetDetails.Builder details = DatasetDetails.newBuilder();
    if (blueprintDataset != null) {
      details.setBlueprintDataset(Protos.entryId(tuid(blueprintDataset)));
      if (defaultBlueprint != null) {
        details.setDefaultBlueprintSegment(Protos.segmentId(defaultBlueprint));
        details.setDefaultBlueprint(Protos.segmentId(defaultBlueprint));
      }
      if (defaultSegmentTableBlueprint != null) {
        details.setDefaultSegmentTableBlueprintSegment(
            Protos.segmentId(defaultSegmentTableBlueprint));
      }
    }
    if (assetDataset != null) {
      details.setAssetDataset(Protos.entryId(tuid(assetDataset)));
    }
    if (policy != null) {
      details.setPolicy(Protos.parseStored(DatasetPolicy.parser(), policy));
    }
    return details.build();
  }

  public TableDetails tableDetails() {
    TableDetails.Builder details = TableDetails.newBuilder();
    if (blueprintDataset != null) {
      details.setBlueprintDataset(Protos.entryId(tuid(blueprintDataset)));
      if (defaultBlueprint != null) {
        details.setDefaultBlueprintSegment(Protos.segmentId(defaultBlueprint));
      }
    }
    return details.build();
  }
}
