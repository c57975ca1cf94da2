package dev.reelhouse.catalog.tasks;

import dev.reelhouse.tasks.TaskQueue;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** The catalog's tasks. */
@Component
public final class CatalogTasks extends TaskQueue {
  CatalogTasks(JdbcClient jdbc, TransactionTemplate transactions) {
    super("catalog", jdbc, transactions);
  }
}
