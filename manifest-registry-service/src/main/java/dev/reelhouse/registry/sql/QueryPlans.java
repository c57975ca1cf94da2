package dev.reelhouse.registry.sql;

import org.springframework.jdbc.core.simple.JdbcClient;

/** Steers PostgreSQL's planner where its statistics mislead it. */
public final class QueryPlans {
  private QueryPlans() {}

  /**
   * Makes the rest of this transaction use indexes. Call it before writing many rows that foreign
   * keys check. A connection keeps the plan of each check, and one that scans a table, because that
   * was small at the time, makes the write quadratic.
   */
  public static void preferIndexes(JdbcClient jdbc) {
    jdbc.sql("SET LOCAL enable_seqscan = off").update();
  }
}
