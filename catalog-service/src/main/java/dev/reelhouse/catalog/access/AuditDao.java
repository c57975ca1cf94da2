package dev.reelhouse.catalog.access;

import dev.reelhouse.proto.access.SearchAuditRequest;
import java.util.List;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The table {@code audit_lines}. */
@Component
final class AuditDao {
  private final JdbcClient jdbc;

  AuditDao(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  void append(List<String> lines) {
    jdbc.sql(
            """
            INSERT INTO catalog.audit_lines (logged_at, line)
            SELECT (line::json ->> 'time')::timestamptz, line::json FROM unnest(?::text[]) AS line
            """)
        .param(lines.toArray(String[]::new))
        .update();
  }

  List<String> find(SearchAuditRequest request) {
    return jdbc.sql(
            """
            SELECT line FROM catalog.audit_lines
            WHERE logged_at >= coalesce(to_timestamp(:since::bigint), '-infinity')
              AND logged_at < coalesce(to_timestamp(:until::bigint), 'infinity')
              AND (:user::text IS NULL OR line ->> 'user' = :user)
              AND (cardinality(:entry::text[]) = 0
                OR ARRAY[line ->> 'entry', line ->> 'name', line ->> 'source'] && :entry::text[])
              AND strpos(lower(line ->> 'action'), lower(:action)) > 0
            ORDER BY logged_at DESC, position DESC LIMIT :limit
            """)
        .param("since", request.hasSince() ? request.getSince().getSeconds() : null)
        .param("until", request.hasUntil() ? request.getUntil().getSeconds() : null)
        .param("user", request.hasUser() ? request.getUser() : null)
        .param("entry", request.getEntryList().toArray(String[]::new))
        .param("action", request.getAction())
        .param("limit", request.getLimit())
        .query((row, _) -> row.getString("line"))
        .list()
        .reversed();
  }
}
