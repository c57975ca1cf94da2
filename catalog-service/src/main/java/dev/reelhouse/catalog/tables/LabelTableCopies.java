package dev.reelhouse.catalog.tables;

import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.entries.LabelCopier;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** Copies the rows of some segments out of a span table or a curation, as the SDK writes those. */
@Component
final class LabelTableCopies implements LabelCopier {
  private static final String DATASET_ID = "dataset_id";

  private final Tables tables;
  private final TableStore store;
  private final LanceSessions lance;
  private final TableWrites writes;

  LabelTableCopies(Tables tables, TableStore store, LanceSessions lance, TableWrites writes) {
    this.tables = tables;
    this.store = store;
    this.lance = lance;
    this.writes = writes;
  }

  @Override
  public void copy(
      Entry source, String name, Tuid fork, Set<String> segmentIds, Consumer<Entry> created) {
    try {
      LanceSession session = lance.open(store.get(source.storageId()));
      if (KeptLabelRows.segmentColumn(session.schema()).isEmpty()) {
        return;
      }
      try (KeptLabelRows rows = KeptLabelRows.read(session, segmentIds::contains)) {
        Entry table = tables.createManaged(name, forFork(rows.schema(), fork));
        created.accept(table);
        writes.write(table, TableWrites.Mode.APPEND, rows.schema(), rows.batches());
      }
    } catch (ReelhouseException e) {
      throw new ReelhouseException(e.code(), "Table '" + source.name() + "': " + e.getMessage(), e);
    }
  }

  private static Schema forFork(Schema schema, Tuid fork) {
    Map<String, String> metadata = new HashMap<>(schema.getCustomMetadata());
    metadata.replace(DATASET_ID, fork.toString());
    return new Schema(schema.getFields(), metadata);
  }
}
