package dev.reelhouse.catalog.entries;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.catalog.events.EventLog;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.cloud.DatasetDetails;
import dev.reelhouse.proto.cloud.DatasetPolicy;
import dev.reelhouse.proto.cloud.TableDetails;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.common.SegmentId;
import jakarta.persistence.EntityManager;
import java.time.Clock;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** Changes entries. Each method is one transaction, unless it says otherwise. */
@Component
public final class Catalog {
  private final EntryRepository repository;
  private final EntryFinder entries;
  private final EntityManager manager;
  private final TransactionTemplate transactions;
  private final EventLog events;
  private final DropTask drops;
  private final Clock clock;

  Catalog(
      EntryRepository repository,
      EntryFinder entries,
      EntityManager manager,
      TransactionTemplate transactions,
      EventLog events,
      DropTask drops,
      Clock clock) {
    this.repository = repository;
    this.entries = entries;
    this.manager = manager;
    this.transactions = transactions;
    this.events = events;
    this.drops = drops;
    this.clock = clock;
  }

  Entry createDataset(Tuid id, String name, DatasetPolicy policy) {
    Entry dataset = new Entry(RandomIds.next(), id, EntryNames.checkNew(name), Kind.DATASET, now());
    Entry blueprints = dataset.newHidden(Kind.BLUEPRINT_DATASET, now());
    Entry assets = dataset.newHidden(Kind.ASSET_DATASET, now());
    dataset.linkBlueprints(blueprints);
    dataset.linkAssets(assets);
    dataset.setPolicy(Policies.canonical(policy));
    return create(dataset, List.of(blueprints, assets), () -> {});
  }

  /** Creates a table's entry, and runs {@code alongside} in the same transaction. */
  public Entry createTable(long storageId, String name, Runnable alongside) {
    Entry table =
        new Entry(storageId, Tuid.next(), entries.checkNewTableName(name), Kind.TABLE, now());
    Entry blueprints = table.newHidden(Kind.BLUEPRINT_DATASET, now());
    table.linkBlueprints(blueprints);
    return create(table, List.of(blueprints), alongside);
  }

  /**
   * Fails as creating an entry of that name would, for callers that have costly work to do first.
   */
  public void checkNameIsFree(String name) {
    if (repository.findByName(entries.checkNewTableName(name)).isPresent()) {
      throw Refusals.nameTaken(name);
    }
  }

  Entry create(Entry entry, List<Entry> hidden, Runnable alongside) {
    return change(
        entry.id(),
        entry.name(),
        () -> {
          manager.persist(entry);
          hidden.forEach(manager::persist);
          manager.flush();
          alongside.run();
          events.created(entry.id(), entry.name());
          return entry;
        });
  }

  Entry rename(Tuid id, String name) {
    return change(
        id,
        name,
        () -> {
          Entry entry = lock(id, "entry", _ -> true);
          if (!entry.name().equals(name)) {
            if (entry.kind() != Kind.DATASET && entry.kind() != Kind.TABLE) {
              throw ReelhouseException.invalid("'" + entry.name() + "' cannot be renamed");
            }
            if (entry.kind() == Kind.TABLE) {
              entry.checkNotFrozen();
            }
            entry.rename(
                entry.kind() == Kind.TABLE
                    ? entries.checkNewTableName(name)
                    : EntryNames.checkNew(name));
            entry.touch(now());
          }
          return entry;
        });
  }

  /** Replaces a dataset's details, but for its policy. A recording dataset always keeps assets. */
  Entry updateDataset(Tuid id, DatasetDetails details) {
    SegmentId segment =
        details.hasDefaultBlueprintSegment()
            ? details.getDefaultBlueprintSegment()
            : details.hasDefaultBlueprint() ? details.getDefaultBlueprint() : null;
    String forSegments = segment == null ? null : EntryNames.checkSegmentId(segment);
    String forSegmentTable =
        details.hasDefaultSegmentTableBlueprintSegment()
            ? EntryNames.checkSegmentId(details.getDefaultSegmentTableBlueprintSegment())
            : null;
    if (!details.hasBlueprintDataset() && (forSegments != null || forSegmentTable != null)) {
      throw ReelhouseException.invalid("A default blueprint requires a blueprint dataset");
    }
    return update(
        id,
        "dataset",
        Kind::isDataset,
        entry -> {
          Entry blueprints =
              details.hasBlueprintDataset()
                  ? linked(
                      details.getBlueprintDataset(), Kind.BLUEPRINT_DATASET, "dataset blueprint")
                  : null;
          if (details.hasAssetDataset()) {
            entry.linkAssets(assetsFor(entry, details.getAssetDataset()));
          } else if (entry.kind() != Kind.DATASET) {
            entry.linkAssets(null);
          } else if (!entry.hasAssetDataset()) {
            entry.linkAssets(ownHidden(entry, Kind.ASSET_DATASET));
          }
          entry.linkBlueprints(blueprints);
          entry.setDefaultBlueprints(forSegments, forSegmentTable);
        });
  }

  /** A client may send back the link that it read before the dataset behind it was deleted. */
  private Entry assetsFor(Entry entry, EntryId link) {
    boolean dangles =
        entry.kind() == Kind.DATASET
            && !entry.hasAssetDataset()
            && entries.find(EntryFinder.id(link)).isEmpty();
    return dangles
        ? ownHidden(entry, Kind.ASSET_DATASET)
        : linked(link, Kind.ASSET_DATASET, "dataset asset");
  }

  Entry applyPolicy(Tuid id, DatasetPolicy policy) {
    DatasetPolicy canonical = Policies.canonical(policy);
    return update(id, "dataset", Kind::isDataset, entry -> entry.setPolicy(canonical));
  }

  /** Replaces a table's details. A table always keeps a blueprint dataset. */
  public Entry updateTable(Tuid id, TableDetails details) {
    String segment =
        details.hasDefaultBlueprintSegment()
            ? EntryNames.checkSegmentId(details.getDefaultBlueprintSegment())
            : null;
    return update(
        id,
        "table",
        kind -> !kind.isDataset(),
        entry -> {
          if (details.hasBlueprintDataset()) {
            entry.linkBlueprints(
                linked(details.getBlueprintDataset(), Kind.BLUEPRINT_DATASET, "table blueprint"));
          } else if (!entry.hasBlueprintDataset()) {
            entry.linkBlueprints(ownHidden(entry, Kind.BLUEPRINT_DATASET));
          }
          entry.setDefaultBlueprints(segment, null);
        });
  }

  /** Records in the caller's transaction that a table's rows changed. Fails if it is gone. */
  public void touchTable(Entry table) {
    lock(table.id(), "table", _ -> true).touch(now());
    manager.flush();
  }

  /** Freezes a table of labels that was filled for a frozen fork. */
  void freezeTable(Tuid id) {
    var _ = update(id, "table", kind -> kind == Kind.TABLE, Entry::freeze);
  }

  /**
   * Deletes an entry and the hidden datasets that were made for it, whatever it links to. A frozen
   * table of labels goes with its fork, and not before.
   */
  void delete(Tuid id) {
    List<DatasetHandle> datasets =
        change(
            id,
            "",
            () -> {
              Entry entry = lock(id, "entry", _ -> true);
              if (entry.kind() == Kind.SYSTEM_TABLE) {
                throw ReelhouseException.invalid("'" + entry.name() + "' cannot be deleted");
              }
              if (entry.owner() != null || labelsExistingDataset(entry)) {
                entry.checkNotFrozen();
              }
              String ownerName = entries.ownerName(entry);
              List<Entry> doomed = new ArrayList<>(repository.findByOwner(entry.storageId()));
              doomed.add(entry);
              for (Entry labels : entries.labelTablesOf(entry)) {
                if (labels.isFrozen()) {
                  doomed.addAll(repository.findByOwner(labels.storageId()));
                  doomed.add(labels);
                  events.deleted(labels.id(), entry.name());
                }
              }
              doomed.forEach(manager::remove);
              manager.flush();
              List<DatasetHandle> handles =
                  doomed.stream().filter(e -> e.kind().isDataset()).map(Entry::handle).toList();
              drops.add(handles);
              events.deleted(id, ownerName);
              return handles;
            });
    drops.attempt(datasets);
  }

  private boolean labelsExistingDataset(Entry entry) {
    return entry.kind() == Kind.TABLE
        && LabelTables.datasetOf(entry.name())
            .flatMap(id -> repository.findEntryById(Entry.uuid(id)))
            .isPresent();
  }

  private Entry update(Tuid id, String what, Predicate<Kind> kinds, Consumer<Entry> edit) {
    return change(
        id,
        "",
        () -> {
          Entry entry = lock(id, what, kinds);
          entry.checkNotFrozen();
          edit.accept(entry);
          entry.touch(now());
          return entry;
        });
  }

  private Entry lock(Tuid id, String what, Predicate<Kind> kinds) {
    return repository
        .findLockedById(Entry.uuid(id))
        .filter(entry -> kinds.test(entry.kind()) && entries.isInScope(entry))
        .orElseThrow(() -> EntryFinder.notFound(what, id));
  }

  private Entry linked(EntryId link, Kind kind, String role) {
    Tuid id = EntryFinder.id(link);
    Entry dataset =
        entries
            .find(id)
            .orElseThrow(
                () -> ReelhouseException.invalid("The " + role + " dataset does not exist: " + id));
    if (dataset.kind() != kind) {
      throw ReelhouseException.invalid(
          "The %s dataset must be of kind %s, but '%s' is of kind %s"
              .formatted(role, kind, dataset.name(), dataset.kind()));
    }
    return dataset;
  }

  /** The hidden dataset of that kind which the entry owns, made anew if it was deleted. */
  private Entry ownHidden(Entry owner, Kind kind) {
    return repository.findByOwner(owner.storageId()).stream()
        .filter(hidden -> hidden.kind() == kind)
        .findAny()
        .orElseGet(
            () -> {
              Entry hidden = owner.newHidden(kind, now());
              manager.persist(hidden);
              return hidden;
            });
  }

  /** Runs a transaction on an entry. {@code name} is the one that it gives the entry, if any. */
  private <T> T change(Tuid id, String name, Supplier<T> work) {
    try {
      return requireNonNull(transactions.execute(_ -> work.get()));
    } catch (RuntimeException failure) {
      throw Refusals.explain(failure, id, name);
    }
  }

  private long now() {
    return Nanos.of(clock.instant());
  }
}
