package dev.reelhouse.registry.tasks;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.tasks.TaskQueue;
import dev.reelhouse.tasks.TaskState;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** The registry's tasks. */
@Component
public final class Tasks extends TaskQueue {
  private static final String OF_DATASET =
      "t.dataset_id = ? AND NOT t.system AND t.parent_id IS NULL AND " + IN_SCOPE;

  Tasks(JdbcClient jdbc, TransactionTemplate transactions) {
    super("registry", jdbc, transactions);
  }

  /** A dataset's newest tasks, or only those that failed or left a message. */
  public List<TaskState> newest(long storageId, boolean problemsOnly, long limit) {
    if (limit > MAX_LISTED) {
      throw ReelhouseException.invalid("The limit on tasks must be from 0 to " + MAX_LISTED);
    }
    String problems = problemsOnly ? " AND (t.status = 'failed' OR t.message IS NOT NULL)" : "";
    return select(
        OF_DATASET + problems + " ORDER BY t.created_at DESC, t.subject LIMIT ?",
        storageId,
        scope(),
        limit);
  }

  public Map<String, Integer> countByStatus(long storageId) {
    return sql("SELECT status, count(*) FROM %s t WHERE " + OF_DATASET + " GROUP BY status")
        .params(storageId, scope())
        .query((row, _) -> Map.entry(row.getString("status"), row.getInt("count")))
        .list()
        .stream()
        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }
}
