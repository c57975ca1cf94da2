package dev.reelhouse.gateway.accounts;

import com.google.common.collect.Lists;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Authenticator;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.access.AccessServiceGrpc;
import dev.reelhouse.proto.access.AuditLines;
import dev.reelhouse.proto.access.ListTokensRequest;
import dev.reelhouse.proto.access.RevokeAccessRequest;
import dev.reelhouse.proto.access.SearchAuditRequest;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.access.TokenList;
import dev.reelhouse.proto.catalog.CatalogAccessServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.time.Clock;
import java.util.List;
import org.springframework.stereotype.Component;

/** Serves {@code AccessService}. */
@Component
final class AccessProtocol implements PublicProtocol {
  private static final int MAX_AUDIT_LINES = 100_000;
  private static final int LINES_PER_REPLY = 500;

  private final Authenticator authenticator;
  private final AuditLog audit;
  private final Clock clock;
  private final CatalogAccessServiceGrpc.CatalogAccessServiceBlockingStub catalog;

  AccessProtocol(
      Authenticator authenticator, AuditLog audit, Clock clock, InternalChannels channels) {
    this.authenticator = authenticator;
    this.audit = audit;
    this.clock = clock;
    catalog = CatalogAccessServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void addRoutes(Routes routes) {
    Rpcs rpcs =
        new Rpcs(AccessServiceGrpc.getServiceDescriptor())
                .unary(AccessServiceGrpc.getListTokensMethod(), this::list)
                .unary(AccessServiceGrpc.getRevokeAccessMethod(), this::revoke)
                .stream(AccessServiceGrpc.getSearchAuditMethod(), this::search);
    routes.grpc(rpcs.build(), _ -> Rule.WRITE_ALL);
  }

  private TokenList list(ListTokensRequest request) {
    add(authenticator.issued());
    TokenList all = catalog.listTokens(request);
    long now = clock.instant().getEpochSecond();
    return all.toBuilder()
        .clearTokens()
        .addAllTokens(
            all.getTokensList().stream()
                .filter(
                    token ->
                        token.getExpiresAt().getSeconds() > now
                            && !authenticator.isRetired(token.getKeyId()))
                .toList())
        .build();
  }

  private TokenList revoke(RevokeAccessRequest request) {
    add(authenticator.issued());
    if (!request.hasToken()) {
      AuditLog.note(
          request.hasUser() ? "revoked_user" : "reinstated_user",
          request.getUser() + request.getReinstateUser());
      return catalog.revokeAccess(request);
    }
    String id = request.getToken().strip();
    if (id.contains(".")) {
      TokenInfo token = authenticator.describe(id);
      add(List.of(token));
      id = token.getId();
    }
    if (!id.matches("[0-9a-f]{16}")) {
      throw ReelhouseException.invalid(
          "Give a token, or its id of 16 hex digits from `reelhouse tokens`");
    }
    AuditLog.note("revoked_token", id);
    TokenList revoked = catalog.revokeAccess(request.toBuilder().setToken(id).build());
    if (revoked.getTokensCount() == 0) {
      throw ReelhouseException.notFound("No token that is still valid has the id " + id);
    }
    return revoked;
  }

  private void add(List<TokenInfo> tokens) {
    long now = clock.instant().getEpochSecond();
    catalog.addTokens(
        TokenList.newBuilder()
            .addAllTokens(
                tokens.stream().filter(token -> token.getExpiresAt().getSeconds() > now).toList())
            .build());
  }

  private void search(SearchAuditRequest request, Replies<AuditLines> replies) {
    if (request.getLimit() < 1 || request.getLimit() > MAX_AUDIT_LINES) {
      throw ReelhouseException.invalid("The limit must be from 1 to " + MAX_AUDIT_LINES);
    }
    for (List<String> lines : Lists.partition(audit.search(request), LINES_PER_REPLY)) {
      replies.send(AuditLines.newBuilder().addAllLines(lines).build());
    }
  }
}
