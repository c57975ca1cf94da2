package dev.reelhouse.catalog.entries;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.EntryKind;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.Scope;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** Finds entries. One that lies outside the caller's scope is not there. */
@Component
public final class EntryFinder {
  private final EntryRepository repository;

  EntryFinder(EntryRepository repository) {
    this.repository = repository;
  }

  /** The id in a request. */
  public static Tuid id(EntryId id) {
    if (!id.hasId()) {
      throw ReelhouseException.invalid("The request names no entry");
    }
    return Protos.tuid(id.getId());
  }

  static ReelhouseException notFound(String what, Tuid id) {
    return ReelhouseException.notFound("There is no " + what + " with the id " + id);
  }

  Entry get(EntryRef ref) {
    return switch (ref.getRefCase()) {
      case ID, REF_NOT_SET -> {
        Tuid id = id(ref.getId());
        yield find(id).orElseThrow(() -> notFound("entry", id));
      }
      case NAME ->
          findNamed(EntryNames.check(ref.getName()))
              .orElseThrow(
                  () -> ReelhouseException.notFound("No entry is named '" + ref.getName() + "'"));
      case STORAGE_ID ->
          repository
              .findByStorageId(ref.getStorageId())
              .filter(this::isVisible)
              .orElseThrow(EntryFinder::deleted);
    };
  }

  Entry dataset(EntryRef ref) {
    Entry entry = get(ref);
    if (!entry.kind().isDataset()) {
      throw ReelhouseException.notFound("'" + entry.name() + "' is a table, not a dataset");
    }
    return entry;
  }

  public Entry table(Tuid id) {
    return find(id).filter(e -> !e.kind().isDataset()).orElseThrow(() -> notFound("table", id));
  }

  /** The entry's own name, or its owner's if it is a hidden dataset. */
  String ownerName(Entry entry) {
    return ownerOrSelf(entry).name();
  }

  private Entry ownerOrSelf(Entry entry) {
    Long owner = entry.owner();
    return owner == null
        ? entry
        : repository.findByStorageId(owner).orElseThrow(EntryFinder::deleted);
  }

  /** A hidden dataset is in scope when its owner is, and a table of labels when its dataset is. */
  boolean isInScope(Entry entry) {
    Scope scope = Scope.current();
    if (!scope.isLimited()) {
      return true;
    }
    Entry owner = ownerOrSelf(entry);
    return switch (owner.kind()) {
      case SYSTEM_TABLE -> false;
      // Callers may choose a dataset's id, so that of a deleted one must not open its labels.
      case TABLE ->
          scope.covers(owner.name())
              || labelledDatasetInScope(owner.name())
                  .filter(dataset -> dataset.createdAt() <= owner.createdAt())
                  .isPresent();
      default -> scope.covers(owner.name());
    };
  }

  /** Checks a name that a caller wants to give to a table. */
  String checkNewTableName(String name) {
    return Scope.current().isLimited() && labelledDatasetInScope(name).isPresent()
        ? name
        : EntryNames.checkNew(name);
  }

  private Optional<Entry> labelledDatasetInScope(String tableName) {
    return LabelTables.datasetOf(tableName)
        .flatMap(id -> repository.findEntryById(Entry.uuid(id)))
        .filter(
            dataset -> dataset.kind() == Kind.DATASET && Scope.current().covers(dataset.name()));
  }

  /** The span table and the curations of a dataset. */
  List<Entry> labelTablesOf(Entry dataset) {
    return Stream.concat(
            repository.findByName(LabelTables.spansName(dataset.id())).stream(),
            repository.findByNameStartingWith(LabelTables.curationPrefix(dataset.id())).stream())
        .filter(
            table ->
                table.kind() == Kind.TABLE
                    && LabelTables.datasetOf(table.name()).isPresent()
                    && isInScope(table))
        .toList();
  }

  /** Everybody may read the table of entries, which lists only those in their scope. */
  private boolean isVisible(Entry entry) {
    return entry.kind() == Kind.SYSTEM_TABLE || isInScope(entry);
  }

  /** The entries that match, by name. */
  List<Entry> find(EntryFilter filter) {
    Set<Kind> kinds = kinds(filter);
    String name = filter.hasName() ? EntryNames.check(filter.getName()) : null;
    if (!filter.hasId() && name == null) {
      return all(kinds);
    }
    Optional<Entry> found = filter.hasId() ? find(id(filter.getId())) : findNamed(filter.getName());
    return found.stream()
        .filter(entry -> kinds.contains(entry.kind()))
        .filter(entry -> name == null || name.equals(entry.name()))
        .toList();
  }

  /** Every entry of these kinds, by name. */
  public List<Entry> all(Set<Kind> kinds) {
    Scope scope = Scope.current();
    if (!scope.isLimited()) {
      return repository.findByKindInOrderByName(kinds);
    }
    List<Entry> all = repository.findByKindInOrderByName(EnumSet.allOf(Kind.class));
    Set<Long> owners =
        all.stream()
            .filter(e -> e.owner() == null && isVisible(e))
            .map(Entry::storageId)
            .collect(Collectors.toSet());
    return all.stream()
        .filter(
            e ->
                kinds.contains(e.kind())
                    && owners.contains(Objects.requireNonNullElse(e.owner(), e.storageId())))
        .toList();
  }

  Optional<Entry> find(Tuid id) {
    return repository.findEntryById(Entry.uuid(id)).filter(this::isVisible);
  }

  private Optional<Entry> findNamed(String name) {
    return repository.findByName(name).filter(this::isVisible);
  }

  private static ReelhouseException deleted() {
    return ReelhouseException.notFound("The dataset has been deleted");
  }

  private static Set<Kind> kinds(EntryFilter filter) {
    List<EntryKind> asked = filter.getEntryKindsList();
    if (asked.isEmpty() && !filter.hasEntryKind()) {
      // Clients that name no kind may be too old to decode this one.
      return EnumSet.complementOf(EnumSet.of(Kind.ASSET_DATASET));
    }
    List<EntryKind> wanted = asked.isEmpty() ? List.of(filter.getEntryKind()) : asked;
    if (wanted.contains(EntryKind.ENTRY_KIND_UNSPECIFIED)) {
      throw ReelhouseException.invalid("The filter's entry kind is unspecified");
    }
    Set<Kind> kinds = EnumSet.allOf(Kind.class);
    kinds.removeIf(kind -> !wanted.contains(kind.entryKind));
    return kinds;
  }
}
