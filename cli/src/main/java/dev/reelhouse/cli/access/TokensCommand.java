package dev.reelhouse.cli.access;

import com.google.protobuf.Timestamp;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.access.AccessServiceGrpc;
import dev.reelhouse.proto.access.ListTokensRequest;
import dev.reelhouse.proto.access.RevokeAccessRequest;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.access.TokenList;
import java.time.Instant;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.ArgGroup;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** Lists and revokes tokens. */
@Command(
    name = "tokens",
    description = "List the tokens that a server accepts, or revoke one.",
    footer = {
      "  reelhouse tokens",
      "  reelhouse tokens --revoke 3f2a9c0e5b7d1e48",
      "  reelhouse tokens --revoke-user partner"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class TokensCommand implements Runnable {
  @Mixin ClientOptions options;
  @ArgGroup @Nullable Change change;

  static final class Change {
    final RevokeAccessRequest.Builder request = RevokeAccessRequest.newBuilder();

    @Option(
        names = "--revoke",
        paramLabel = "ID",
        description = "End the token with this id, for good. The token itself will do too.")
    void token(@Nullable String id) {
      if (id != null) {
        request.setToken(id);
      }
    }

    @Option(
        names = "--revoke-user",
        paramLabel = "NAME",
        description = "Refuse all tokens of this user, future ones too.")
    void user(@Nullable String name) {
      if (name != null) {
        request.setUser(name);
      }
    }

    @Option(names = "--reinstate-user", paramLabel = "NAME", description = "Undo --revoke-user.")
    void reinstate(@Nullable String name) {
      if (name != null) {
        request.setReinstateUser(name);
      }
    }
  }

  @Override
  public void run() {
    TokenList list;
    try (Client client = options.connect()) {
      var server = AccessServiceGrpc.newBlockingStub(client.channel());
      list =
          change == null
              ? server.listTokens(ListTokensRequest.getDefaultInstance())
              : server.revokeAccess(change.request.build());
    }
    Output output = options.output();
    output.table(list.getTokensList().stream().map(TokensCommand::describe).toList());
    if (list.getTokensCount() == 0) {
      output.note(
          change == null
              ? "The server knows of no token"
              : "The server knows of no token of this user");
    }
    if (list.getRevokedUsersCount() > 0) {
      output.note("Revoked users: " + String.join(", ", list.getRevokedUsersList()));
    }
  }

  private static Map<String, @Nullable Object> describe(TokenInfo token) {
    return Output.row(
        "id", token.getId(),
        "user", token.getUser(),
        "permissions", token.getCanWrite() ? "read-write" : "read",
        "entries", token.getEntriesList(),
        "sources", token.getSourcesList(),
        "expires", time(token.getExpiresAt()),
        "last_used", time(token.getLastUsedAt()),
        "revoked", time(token.getRevokedAt()));
  }

  private static @Nullable Instant time(Timestamp time) {
    return time.getSeconds() == 0 ? null : Instant.ofEpochSecond(time.getSeconds());
  }
}
