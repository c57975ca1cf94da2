package dev.reelhouse.catalog.tables;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredObject;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.zip.CRC32C;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/**
 * The checksums of the files that Reelhouse wrote for managed tables. A replica checks a file
 * before it first reads it, and a local one again whenever its size or time has changed.
 */
@Component
final class TableChecksums {
  private static final int READ_BYTES = 4 << 20;
  private static final int THREADS = 4;

  private final JdbcClient jdbc;
  private final Storage storage;
  private final Cache<Location, StoredObject> checked;

  TableChecksums(JdbcClient jdbc, Storage storage, MemoryBudget budget) {
    this.jdbc = jdbc;
    this.storage = storage;
    checked = budget.cache("checked table files", (_, _) -> 600);
  }

  /** The checksum of a file that was just written and read back. */
  int ofNewFile(Location file) {
    StoredObject object = storage.stat(file);
    int checksum = compute(object);
    checked.put(file, object);
    return checksum;
  }

  void add(long storageId, Map<String, Integer> files) {
    if (!files.isEmpty()) {
      jdbc.sql(
              """
              INSERT INTO catalog.table_files (storage_id, path, crc32c)
              SELECT ?, path, crc32c FROM unnest(?::text[], ?::integer[]) AS file (path, crc32c)
              ON CONFLICT DO NOTHING
              """)
          .param(storageId)
          .param(files.keySet().toArray(String[]::new))
          .param(files.values().toArray(Integer[]::new))
          .update();
    }
  }

  /** Throws if one of the files that have not been checked yet is missing or damaged. */
  void check(StoredTable table, Set<String> paths) {
    checkAnew(
        table, paths.stream().filter(path -> !isChecked(table.location().resolve(path))).toList());
  }

  void checkAnew(StoredTable table, Collection<String> paths) {
    if (paths.isEmpty()) {
      return;
    }
    Map<String, Integer> expected = new HashMap<>();
    jdbc.sql("SELECT path, crc32c FROM catalog.table_files WHERE storage_id = ? AND path = ANY(?)")
        .param(table.storageId())
        .param(paths.toArray(String[]::new))
        .query(
            row -> {
              expected.put(row.getString("path"), row.getInt("crc32c"));
            });
    Workers.forEach(
        List.copyOf(paths),
        THREADS,
        path -> {
          Location file = table.location().resolve(path);
          checked.invalidate(file);
          StoredObject object = stat(file);
          if (expected.get(path) instanceof Integer checksum && checksum != compute(object)) {
            throw ReelhouseException.damaged("A file does not match its checksum: " + file);
          }
          checked.put(file, object);
        });
  }

  /** Runs under the table's lock, so every file that has a row is already in storage. */
  void forgetRemovedFiles(StoredTable table) {
    String prefix = table.location().resolve("").toString();
    List<String> present = new ArrayList<>();
    storage.list(
        table.location().resolve(""),
        object -> {
          String path = object.location().toString().substring(prefix.length());
          present.add(path.startsWith("/") ? path.substring(1) : path);
        });
    jdbc.sql(
            "DELETE FROM catalog.table_files WHERE storage_id = ? AND path NOT IN (SELECT unnest(?::text[]))")
        .param(table.storageId())
        .param(present.toArray(String[]::new))
        .update();
  }

  private boolean isChecked(Location file) {
    StoredObject object = checked.getIfPresent(file);
    return object != null && (!file.isLocal() || object.equals(stat(file)));
  }

  /** To a client, NOT_FOUND would say that the table is gone. */
  private StoredObject stat(Location file) {
    try {
      return storage.stat(file);
    } catch (ReelhouseException e) {
      throw e.code() == ErrorCode.NOT_FOUND
          ? ReelhouseException.damaged("A file is missing: " + file)
          : e;
    }
  }

  private int compute(StoredObject object) {
    CRC32C checksum = new CRC32C();
    for (long offset = 0; offset < object.size(); offset += READ_BYTES) {
      checksum.update(
          storage.read(object, offset, (int) Math.min(READ_BYTES, object.size() - offset)));
    }
    return (int) checksum.getValue();
  }
}
