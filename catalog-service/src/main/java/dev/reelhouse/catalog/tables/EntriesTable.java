package dev.reelhouse.catalog.tables;

import com.google.common.collect.Lists;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.catalog.entries.Descriptions;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.entries.EntryFinder;
import dev.reelhouse.catalog.entries.Kind;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;

/** The system table {@code __entries}, which lists every entry. */
@Component
final class EntriesTable {
  private static final int BATCH_ROWS = 8192;

  static final Schema SCHEMA =
      new Schema(
          List.of(
              Fields.required("id", Fields.TUID),
              Fields.required("name", Fields.UTF8),
              Fields.withMetadata(
                  Fields.required("entry_kind", new ArrowType.Int(8, false)),
                  Map.of("rerun:component_type", "rerun.components.EntryKind")),
              Fields.required("created_at", Fields.TIMESTAMP),
              Fields.required("updated_at", Fields.TIMESTAMP)));

  private final EntryFinder entries;
  private final Descriptions descriptions;

  EntriesTable(EntryFinder entries, Descriptions descriptions) {
    this.entries = entries;
    this.descriptions = descriptions;
  }

  void scan(Consumer<DataframePart> sink) {
    List<Entry> listed = entries.all(EnumSet.allOf(Kind.class));
    for (List<EntryDetails> part : Lists.partition(descriptions.details(listed), BATCH_ROWS)) {
      BatchBuilder rows = new BatchBuilder(SCHEMA);
      for (EntryDetails entry : part) {
        rows.column(0).addBytes(EntryFinder.id(entry.getId()).toBytes());
        rows.column(1).addString(entry.getName());
        rows.column(2).addLong(entry.getEntryKindValue());
        rows.column(3).addLong(Protos.nanos(entry.getCreatedAt()));
        rows.column(4).addLong(Protos.nanos(entry.getUpdatedAt()));
      }
      sink.accept(Dataframes.encode(rows.build()));
    }
  }
}
