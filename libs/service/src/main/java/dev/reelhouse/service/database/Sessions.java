package dev.reelhouse.service.database;

import dev.reelhouse.common.RandomIds;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.Iterator;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import javax.sql.DataSource;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.jdbc.datasource.AbstractDataSource;

/** Opens all of this process's connections to PostgreSQL, each with its name and its timeouts. */
final class Sessions extends AbstractDataSource {
  /** How the {@code application_name} of every Reelhouse session starts. */
  static final String NAME_PREFIX = "reelhouse-process-";

  /**
   * An operator's limit on idle transactions would take the lock from a live writer. {@link
   * Heartbeat} ends those of a dead one. Keepalives end the sessions of a machine that has
   * vanished.
   */
  private static final String SETUP =
      """
      SET application_name = '%s';
      SET lock_timeout = %d;
      SET statement_timeout = %d;
      SET idle_in_transaction_session_timeout = 0;
      SET tcp_keepalives_idle = 30;
      SET tcp_keepalives_interval = 10;
      SET tcp_keepalives_count = 3;
      SET tcp_user_timeout = 60000
      """;

  private final String name = NAME_PREFIX + RandomIds.toHex(RandomIds.next());
  private final JdbcConnectionDetails server;
  private final Map<?, ?> driverProperties;
  private final DatabaseSettings settings;
  private final Duration silenceTimeout;
  private final Set<Connection> open = ConcurrentHashMap.newKeySet();

  Sessions(
      JdbcConnectionDetails server,
      Map<?, ?> driverProperties,
      DatabaseSettings settings,
      Duration silenceTimeout) {
    this.server = server;
    this.driverProperties = driverProperties;
    this.settings = settings;
    this.silenceTimeout = silenceTimeout;
  }

  /** A connection for the pool. The socket waits a little longer than a statement may take. */
  @Override
  public Connection getConnection() throws SQLException {
    Duration statement = settings.statementTimeout();
    Duration socket = statement.isZero() ? statement : statement.plus(silenceTimeout);
    return connect(settings.lockTimeout(), statement, socket);
  }

  /** The pool passes the credentials that it took from the same connection details. */
  @Override
  public Connection getConnection(@Nullable String user, @Nullable String password)
      throws SQLException {
    return getConnection();
  }

  /** The pool sets this. Here a login has the silence timeout. */
  @Override
  public void setLoginTimeout(int seconds) {}

  /** How long the pool waits for a connection that is being opened, when it closes. */
  @Override
  public int getLoginTimeout() {
    return 2;
  }

  /** A connection on which PostgreSQL must answer within the silence timeout. */
  Connection connectForHeartbeat() throws SQLException {
    return connect(Duration.ZERO, Duration.ZERO, silenceTimeout);
  }

  /** Connections that wait for as long as PostgreSQL gives signs of life. */
  DataSource withoutTimeouts() {
    return new AbstractDataSource() {
      @Override
      public Connection getConnection() throws SQLException {
        return connect(Duration.ZERO, Duration.ZERO, Duration.ZERO);
      }

      @Override
      public Connection getConnection(String user, String password) throws SQLException {
        return getConnection();
      }
    };
  }

  /** Closes every socket, so that the threads which wait on them fail at once. */
  void abortAll() throws SQLException {
    for (Connection connection : open) {
      connection.abort(Runnable::run);
    }
  }

  private Connection connect(Duration lock, Duration statement, Duration socket)
      throws SQLException {
    // The URL is asked for each time, because `serve` may have restarted PostgreSQL on a new port.
    Connection connection = DriverManager.getConnection(server.getJdbcUrl(), properties());
    try (Statement setup = connection.createStatement()) {
      setup.execute(SETUP.formatted(name, lock.toMillis(), statement.toMillis()));
      connection.setNetworkTimeout(Runnable::run, Math.toIntExact(socket.toMillis()));
    } catch (SQLException e) {
      connection.close();
      throw e;
    }
    for (Iterator<Connection> earlier = open.iterator(); earlier.hasNext(); ) {
      if (earlier.next().isClosed()) {
        earlier.remove();
      }
    }
    open.add(connection);
    return connection;
  }

  /** Parameters in the URL win over these. */
  private Properties properties() {
    Properties properties = new Properties();
    String seconds = Long.toString(Math.max(1, silenceTimeout.toSeconds()));
    properties.setProperty("connectTimeout", seconds);
    properties.setProperty("socketTimeout", seconds);
    properties.setProperty("tcpKeepAlive", "true");
    properties.setProperty("targetServerType", "primary");
    // The driver would otherwise avoid a host for ten seconds after one failure.
    properties.setProperty("hostRecheckSeconds", "0");
    driverProperties.forEach((key, value) -> properties.put(key.toString(), value.toString()));
    if (server.getUsername() != null) {
      properties.setProperty("user", server.getUsername());
    }
    if (server.getPassword() != null) {
      properties.setProperty("password", server.getPassword());
    }
    return properties;
  }
}
