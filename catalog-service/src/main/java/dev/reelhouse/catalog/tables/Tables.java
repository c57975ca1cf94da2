package dev.reelhouse.catalog.tables;

import dev.reelhouse.catalog.entries.Catalog;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.tables.layout.Schemas;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.service.CallerRoots;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Creates tables, and adopts those that exist. */
@Component
final class Tables {
  private static final Pattern MANAGED_NAME = Pattern.compile("/[0-9a-f]{16}\\.lance(/.*)?");

  private final Catalog catalog;
  private final TableStore store;
  private final LanceSessions lance;
  private final AllowedRoots roots;
  private final CallerRoots callerRoots;

  Tables(
      Catalog catalog,
      TableStore store,
      LanceSessions lance,
      AllowedRoots roots,
      CallerRoots callerRoots) {
    this.catalog = catalog;
    this.store = store;
    this.lance = lance;
    this.roots = roots;
    this.callerRoots = callerRoots;
  }

  Entry createManaged(String name, Schema given) {
    catalog.checkNameIsFree(name);
    Schema schema = Schemas.forNewTable(given);
    long storageId = RandomIds.next();
    store.addManaged(storageId, schema);
    createDataset(store.managedLocation(storageId), schema);
    return catalog.createTable(storageId, name, () -> store.markListed(storageId));
  }

  /** Creates a table where the caller wants it. It is foreign from then on. */
  Entry createAt(String name, Schema given, Location asked) {
    catalog.checkNameIsFree(name);
    Location location = checkForeign(asked);
    lance.checkFoldersAreAllowed(location);
    createDataset(location, Schemas.forNewTable(given));
    return addForeign(name, location);
  }

  Entry register(String name, Location asked) {
    catalog.checkNameIsFree(name);
    Location location = checkForeign(asked);
    lance.open(new StoredTable(0, location, null)).schema();
    return addForeign(name, location);
  }

  private Entry addForeign(String name, Location location) {
    long storageId = RandomIds.next();
    return catalog.createTable(storageId, name, () -> store.addForeign(storageId, location));
  }

  private Location checkForeign(Location asked) {
    Location location = callerRoots.current().check(asked);
    String url = location.toString();
    String managed = roots.check(store.folder()).toString();
    if (url.startsWith(managed)
        && MANAGED_NAME.matcher(url.substring(managed.length())).matches()) {
      throw new ReelhouseException(
          ErrorCode.ALREADY_EXISTS, "That location is kept for a managed table: " + asked);
    }
    return location;
  }

  private void createDataset(Location location, Schema schema) {
    lance.create(location, schema);
    TableFiles.syncVersions(location, 1, 1);
    TableFiles.syncParents(location);
  }
}
