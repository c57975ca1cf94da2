package dev.reelhouse.service.database;

import com.zaxxer.hikari.HikariDataSource;
import javax.sql.DataSource;
import org.flywaydb.core.Flyway;

/** Each service owns one PostgreSQL schema, with a Flyway history of its own. */
public final class Migrations {
  private Migrations() {}

  /**
   * Applies {@code db/SCHEMA} from the class path. Declare the result as a bean: Spring Boot makes
   * {@code JdbcClient} wait for every {@link Flyway} bean.
   */
  public static Flyway migrate(DataSource dataSource, String schema) {
    Flyway flyway =
        Flyway.configure()
            .dataSource(withoutTimeouts(dataSource))
            .schemas(schema)
            .locations("classpath:db/" + schema)
            .failOnMissingLocations(true)
            // By default Flyway accepts a database that a newer release has migrated.
            .ignoreMigrationPatterns(new String[0])
            .load();
    flyway.migrate();
    return flyway;
  }

  /** A migration of a large table, and the wait for another replica's, may take any time. */
  private static DataSource withoutTimeouts(DataSource dataSource) {
    return dataSource instanceof HikariDataSource pool
            && pool.getDataSource() instanceof Sessions sessions
        ? sessions.withoutTimeouts()
        : dataSource;
  }
}
