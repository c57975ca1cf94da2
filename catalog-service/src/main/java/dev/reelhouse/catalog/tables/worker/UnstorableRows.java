package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.catalog.tables.layout.StorageLayout;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/** Lance cannot store some rows under a schema so that they read back the same. */
final class UnstorableRows extends RuntimeException {
  /** Null if Lance failed without saying where. */
  final @Nullable String column;

  UnstorableRows(@Nullable String column, String cause) {
    super(
        "Lance cannot store %s exactly, so nothing was written: %s"
            .formatted(column == null ? "these rows" : "column '" + column + "'", cause));
    this.column = column;
  }

  /** The schema to try next, or this failure if there is none. */
  OpenTable.StoredSchema fallback(Schema tried, Schema given) {
    Schema next = StorageLayout.withFallback(tried, given, column);
    if (StorageLayout.sameBuffers(tried, next)) {
      throw this;
    }
    return new OpenTable.StoredSchema(next, List.of());
  }
}
