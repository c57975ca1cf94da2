package dev.reelhouse.catalog.access;

import com.google.protobuf.Timestamp;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.access.TokenList;
import dev.reelhouse.proto.catalog.TokenStanding;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.function.Consumer;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** The tables {@code tokens} and {@code revoked_users}. */
@Component
final class TokenDao {
  /** A token is accepted for a minute past its expiry if its issuer's clock may differ. */
  private static final String LIVE = "expires_at > now() - interval '5 minutes'";

  private final JdbcClient jdbc;

  TokenDao(JdbcClient jdbc) {
    this.jdbc = jdbc;
  }

  TokenStanding standing(TokenInfo token) {
    return jdbc.sql(
            """
            SELECT EXISTS (SELECT FROM catalog.tokens WHERE id = ? AND revoked_at IS NOT NULL) AS token,
              EXISTS (SELECT FROM catalog.revoked_users WHERE user_name = ?) AS person
            """)
        .params(token.getId(), token.getUser())
        .query(
            (row, _) ->
                TokenStanding.newBuilder()
                    .setTokenRevoked(row.getBoolean("token"))
                    .setUserRevoked(row.getBoolean("person"))
                    .build())
        .single();
  }

  /** The time of use is kept to ten seconds, so that a busy token is not a write each call. */
  void add(TokenInfo token, boolean inUse) {
    int added =
        jdbc.sql(
                """
            INSERT INTO catalog.tokens (id, user_name, can_write, entries, sources, expires_at, key_id)
            VALUES (?, ?, ?, ?, ?, to_timestamp(?), ?) ON CONFLICT DO NOTHING
            """)
            .params(token.getId(), token.getUser(), token.getCanWrite())
            .param(token.getEntriesList().toArray(String[]::new))
            .param(token.getSourcesList().toArray(String[]::new))
            .params(token.getExpiresAt().getSeconds(), token.getKeyId())
            .update();
    if (inUse) {
      jdbc.sql(
              """
              UPDATE catalog.tokens SET last_used_at = now()
              WHERE id = ? AND (last_used_at IS NULL OR last_used_at < now() - interval '10 seconds')
              """)
          .param(token.getId())
          .update();
    }
    if (added > 0) {
      jdbc.sql("DELETE FROM catalog.tokens WHERE expires_at < now() - interval '1 day'").update();
    }
  }

  TokenList list(boolean revokedOnly) {
    return select(revokedOnly ? "t.revoked_at IS NOT NULL" : "true");
  }

  TokenList revokeToken(String id) {
    jdbc.sql("UPDATE catalog.tokens SET revoked_at = now() WHERE id = ? AND revoked_at IS NULL")
        .param(id)
        .update();
    return select("id = ?", id);
  }

  TokenList revokeUser(String user) {
    jdbc.sql("INSERT INTO catalog.revoked_users (user_name) VALUES (?) ON CONFLICT DO NOTHING")
        .param(user)
        .update();
    return select("user_name = ?", user);
  }

  TokenList reinstateUser(String user) {
    jdbc.sql("DELETE FROM catalog.revoked_users WHERE user_name = ?").param(user).update();
    return select("user_name = ?", user);
  }

  private TokenList select(String condition, Object... values) {
    List<TokenInfo> tokens =
        jdbc.sql(
                """
            SELECT id, user_name, can_write, entries, sources, expires_at, key_id, last_used_at,
              least(t.revoked_at, u.revoked_at) AS revoked_at
            FROM catalog.tokens t LEFT JOIN catalog.revoked_users u USING (user_name)
            WHERE %s AND %s ORDER BY user_name, expires_at, id
            """
                    .formatted(LIVE, condition))
            .params(values)
            .query((row, _) -> toToken(row))
            .list();
    List<String> users =
        jdbc.sql("SELECT user_name FROM catalog.revoked_users ORDER BY user_name")
            .query((row, _) -> row.getString("user_name"))
            .list();
    return TokenList.newBuilder().addAllTokens(tokens).addAllRevokedUsers(users).build();
  }

  private static TokenInfo toToken(ResultSet row) throws SQLException {
    TokenInfo.Builder token =
        TokenInfo.newBuilder()
            .setId(row.getString("id"))
            .setUser(row.getString("user_name"))
            .setCanWrite(row.getBoolean("can_write"))
            .addAllEntries(List.of((String[]) row.getArray("entries").getArray()))
            .addAllSources(List.of((String[]) row.getArray("sources").getArray()))
            .setKeyId(row.getString("key_id"));
    readTime(row, "expires_at", token::setExpiresAt);
    readTime(row, "last_used_at", token::setLastUsedAt);
    readTime(row, "revoked_at", token::setRevokedAt);
    return token.build();
  }

  private static void readTime(ResultSet row, String column, Consumer<Timestamp> field)
      throws SQLException {
    var time = row.getTimestamp(column);
    if (time != null) {
      field.accept(Timestamp.newBuilder().setSeconds(time.toInstant().getEpochSecond()).build());
    }
  }
}
