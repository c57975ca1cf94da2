package dev.reelhouse.catalog.entries;

import jakarta.persistence.LockModeType;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.UUID;
import org.springframework.data.jpa.repository.Lock;
import org.springframework.data.repository.Repository;

/** Queries of entries. The locking ones need a transaction, and hold the row until it ends. */
interface EntryRepository extends Repository<Entry, Long> {
  Optional<Entry> findByStorageId(long storageId);

  Optional<Entry> findEntryById(UUID id);

  Optional<Entry> findByName(String name);

  List<Entry> findByKindInOrderByName(Collection<Kind> kinds);

  List<Entry> findByNameStartingWith(String prefix);

  List<Entry> findByOwner(long owner);

  @Lock(LockModeType.PESSIMISTIC_WRITE)
  Optional<Entry> findLockedById(UUID id);
}
