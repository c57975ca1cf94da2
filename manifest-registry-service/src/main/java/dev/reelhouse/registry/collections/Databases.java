package dev.reelhouse.registry.collections;

import com.google.common.net.InetAddresses;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.DatabaseDetails;
import dev.reelhouse.proto.collections.DatabaseName;
import dev.reelhouse.service.Scope;
import java.util.List;
import java.util.UUID;
import java.util.regex.Pattern;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Tenants, and their databases. */
@Component
public final class Databases {
  /** Where the indexes on datasets are. */
  public static final DatabaseName RECORDINGS =
      DatabaseName.newBuilder().setTenant("default_tenant").setDatabase("recordings").build();

  private static final Pattern NAME = Pattern.compile("[a-zA-Z0-9][\\w.-]{1,510}[a-zA-Z0-9]");

  private final JdbcClient jdbc;

  Databases(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  /** Chroma's rule for the names of tenants, databases and collections. */
  static String checkName(String name) {
    if (!NAME.matcher(name).matches() || name.contains("..") || InetAddresses.isInetAddress(name)) {
      throw ReelhouseException.invalid(
          "A name must be 3 to 512 of the characters a-z A-Z 0-9 . _ -, with a letter or digit at"
              + " each end, without '..', and not an IP address. Got: "
              + name);
    }
    return name;
  }

  /**
   * A name that PostgreSQL accepts. One with a NUL, which it does not, becomes one that nothing
   * has.
   */
  static String forLookup(String name) {
    return name.replace('\0', ' ');
  }

  static ReelhouseException missing(String kind, Object name) {
    return ReelhouseException.notFound(kind + " [" + name + "] does not exist");
  }

  static ReelhouseException taken(String kind, Object name) {
    return new ReelhouseException(
        ErrorCode.ALREADY_EXISTS, kind + " [" + name + "] already exists");
  }

  void createTenant(String tenant) {
    String insert = "INSERT INTO registry.tenants (name) VALUES (?) ON CONFLICT DO NOTHING";
    if (jdbc.sql(insert).param(checkName(tenant)).update() == 0) {
      throw taken("Tenant", tenant);
    }
  }

  void create(DatabaseName name) {
    checkTenant(name.getTenant());
    String insert =
        "INSERT INTO registry.databases (tenant, name) VALUES (?, ?) ON CONFLICT DO NOTHING";
    if (jdbc.sql(insert).params(name.getTenant(), checkName(name.getDatabase())).update() == 0) {
      throw taken("Database", name.getDatabase());
    }
  }

  /**
   * The database of that name, or all of the tenant's if the name is empty. That list has {@link
   * #RECORDINGS} only while there is an index.
   */
  List<DatabaseDetails> find(DatabaseName name) {
    checkTenant(name.getTenant());
    List<DatabaseDetails> found = inReach(name);
    if (name.getDatabase().isEmpty() && !hasIndexes()) {
      return found.stream().filter(database -> !database.getName().equals(RECORDINGS)).toList();
    }
    if (found.isEmpty() && !name.getDatabase().isEmpty()) {
      throw missing("Database", name.getDatabase());
    }
    return found;
  }

  private boolean hasIndexes() {
    return jdbc.sql("SELECT EXISTS (SELECT FROM registry.collections WHERE dataset_id IS NOT NULL)")
        .query(Boolean.class)
        .single();
  }

  /**
   * A limited token reaches the built-in databases, those whose names it covers, and those that
   * hold a collection whose name it covers.
   */
  private List<DatabaseDetails> inReach(DatabaseName name) {
    Scope scope = Scope.current();
    return jdbc.sql(
            """
            SELECT id, name FROM registry.databases d
            WHERE tenant = :tenant AND :name IN ('', name)
              AND (NOT :limited OR tenant = 'default_tenant' AND name IN ('default_database', 'recordings')
                OR name LIKE ANY (:patterns)
                OR EXISTS (
                  SELECT FROM registry.collections c WHERE database_id = d.id AND c.name LIKE ANY (:patterns)))
            ORDER BY name
            """)
        .param("tenant", name.getTenant())
        .param("name", forLookup(name.getDatabase()))
        .param("limited", scope.isLimited())
        .param(
            "patterns",
            scope.entries().stream()
                .map(glob -> glob.replaceAll("[\\\\%_]", "\\\\$0").replace('*', '%'))
                .toArray(String[]::new))
        .query(
            (row, _) ->
                DatabaseDetails.newBuilder()
                    .setId(row.getString("id"))
                    .setName(name.toBuilder().setDatabase(row.getString("name")))
                    .build())
        .list();
  }

  UUID id(DatabaseName name) {
    if (name.getDatabase().isEmpty()) {
      throw ReelhouseException.invalid("The database is not named");
    }
    return UUID.fromString(find(name).getFirst().getId());
  }

  void delete(DatabaseName name) {
    jdbc.sql("DELETE FROM registry.databases WHERE id = ?").param(id(checkOrdinary(name))).update();
  }

  /** Deletes all collections, and all tenants and databases but the built-in ones. */
  void reset() {
    jdbc.sql(
            """
            WITH collections AS (DELETE FROM registry.collections WHERE dataset_id IS NULL),
            databases AS (
              DELETE FROM registry.databases WHERE NOT (tenant = :tenant AND name IN (:database, :recordings))),
            tenants AS (DELETE FROM registry.tenants WHERE name <> :tenant)
            INSERT INTO registry.databases (tenant, name) VALUES (:tenant, :database) ON CONFLICT DO NOTHING
            """)
        .param("tenant", RECORDINGS.getTenant())
        .param("database", "default_database")
        .param("recordings", RECORDINGS.getDatabase())
        .update();
  }

  static DatabaseName checkOrdinary(DatabaseName name) {
    if (name.equals(RECORDINGS)) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          "Database [recordings] shows the indexes on datasets, and is read-only");
    }
    return name;
  }

  private void checkTenant(String tenant) {
    String select = "SELECT FROM registry.tenants WHERE name = ?";
    if (jdbc.sql(select).param(forLookup(tenant)).query((_, _) -> true).list().isEmpty()
        || isHidden(tenant)) {
      throw missing("Tenant", tenant);
    }
  }

  private boolean isHidden(String tenant) {
    return !Scope.current().covers(tenant)
        && !tenant.equals(RECORDINGS.getTenant())
        && inReach(DatabaseName.newBuilder().setTenant(tenant).build()).isEmpty();
  }
}
