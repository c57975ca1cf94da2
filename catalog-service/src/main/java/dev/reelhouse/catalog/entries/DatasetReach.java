package dev.reelhouse.catalog.entries;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.catalog.EntryRef;
import java.util.List;
import java.util.Optional;
import org.springframework.stereotype.Component;

/**
 * Looks datasets up for work that spans several, which must know of those outside its scope too.
 */
@Component
public final class DatasetReach {
  private final EntryRepository repository;
  private final EntryFinder entries;

  DatasetReach(EntryRepository repository, EntryFinder entries) {
    this.repository = repository;
    this.entries = entries;
  }

  /** A dataset of recordings within the caller's scope. */
  public Entry named(String name) {
    Entry dataset = entries.dataset(EntryRef.newBuilder().setName(name).build());
    if (dataset.kind() != Kind.DATASET) {
      throw ReelhouseException.invalid("'" + name + "' is not a dataset of recordings");
    }
    return dataset;
  }

  /** Empty if it has been deleted. Its name is the caller's to see only if {@link #reaches}. */
  public Optional<Entry> findInAnyScope(long storageId) {
    return repository.findByStorageId(storageId);
  }

  public boolean reaches(Entry dataset) {
    return entries.isInScope(dataset);
  }

  public boolean isFrozen(Entry dataset) {
    return dataset.isFrozen();
  }

  /** Its span table and its curations. */
  public List<Entry> labelTablesOf(Entry dataset) {
    return entries.labelTablesOf(dataset);
  }
}
