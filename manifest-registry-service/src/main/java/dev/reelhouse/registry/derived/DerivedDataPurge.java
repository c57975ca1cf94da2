package dev.reelhouse.registry.derived;

import com.google.common.primitives.Longs;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Rewrites the objects of derived data, of any kind, that hold a span which no layer has. */
@Component
public final class DerivedDataPurge {
  private final JdbcClient jdbc;
  private final DerivedDataDao dao;
  private final ManagedObjects objects;
  private final ObjectStore store;

  DerivedDataPurge(JdbcClient jdbc, DerivedDataDao dao, ManagedObjects objects, ObjectStore store) {
    this.jdbc = jdbc;
    this.dao = dao;
    this.objects = objects;
    this.store = store;
  }

  /** Afterwards nothing references the old objects. */
  public void rewriteObjects(Set<Long> storageIds) {
    List<Long> sparse =
        jdbc.sql(
                """
                SELECT id FROM registry.objects o
                WHERE id IN (
                  SELECT object_id FROM registry.derived_data WHERE layer_id IN (
                    SELECT layer_id FROM registry.members WHERE dataset_id = ANY (:datasets)
                    UNION SELECT layer_id FROM registry.live_parts WHERE dataset_id = ANY (:datasets)))
                  AND size > 8 + (
                    SELECT sum(span_bytes) FROM (
                      SELECT DISTINCT span_offset, span_bytes FROM registry.derived_data
                      WHERE object_id = o.id) spans)
                """)
            .param("datasets", Longs.toArray(storageIds))
            .query((row, _) -> row.getLong("id"))
            .list();
    for (long objectId : sparse) {
      Rpcs.checkNotCancelled();
      try {
        rewrite(objectId);
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      } catch (ReelhouseException e) {
        if (e.code() != ErrorCode.NOT_FOUND && e.code() != ErrorCode.DAMAGED_DATA) {
          throw e;
        }
      }
      // What could not be copied is made again when it is next wanted.
      dao.forgetObject(objectId);
    }
  }

  /** Spans keep their checksums, so one that was damaged is still found out when it is read. */
  private void rewrite(long objectId) throws IOException {
    List<ByteRange> spans =
        jdbc.sql(
                "SELECT DISTINCT span_offset, span_bytes FROM registry.derived_data WHERE object_id = ?")
            .param(objectId)
            .query((row, _) -> new ByteRange(row.getLong(1), row.getInt(2)))
            .list();
    StoredObject old = store.stat(objects.locate(DerivedSpan.object(objectId)));
    List<DerivedSpan> copies;
    try (var writer = new DerivedObjectWriter(objects)) {
      for (ByteRange span : spans) {
        writer.add(
            0,
            span.length() == 0
                ? new byte[0]
                : store.read(old, span.offset(), span.length()).array());
      }
      copies = writer.finish();
    }
    jdbc.sql(
            """
            UPDATE registry.derived_data SET object_id = new_id, span_offset = new_offset
            FROM unnest(?::bigint[], ?::bigint[], ?::bigint[], ?::bigint[])
              AS moved (old_offset, bytes, new_id, new_offset)
            WHERE object_id = ? AND span_offset = old_offset AND span_bytes = bytes
            """)
        .param(spans.stream().mapToLong(ByteRange::offset).toArray())
        .param(spans.stream().mapToLong(ByteRange::length).toArray())
        .param(copies.stream().mapToLong(DerivedSpan::objectId).toArray())
        .param(copies.stream().mapToLong(DerivedSpan::offset).toArray())
        .param(objectId)
        .update();
  }
}
