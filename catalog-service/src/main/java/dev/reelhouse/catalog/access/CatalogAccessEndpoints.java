package dev.reelhouse.catalog.access;

import com.google.protobuf.Empty;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.access.AuditLines;
import dev.reelhouse.proto.access.RevokeAccessRequest;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.access.TokenList;
import dev.reelhouse.proto.catalog.CatalogAccessServiceGrpc;
import dev.reelhouse.proto.catalog.TokenStanding;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.stereotype.Component;

/** Serves {@code CatalogAccessService}. */
@Component
final class CatalogAccessEndpoints implements BindableService {
  private static final Logger LOG = LoggerFactory.getLogger(CatalogAccessEndpoints.class);

  private final TokenDao tokens;
  private final AuditDao audit;

  CatalogAccessEndpoints(TokenDao tokens, AuditDao audit) {
    this.tokens = tokens;
    this.audit = audit;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(CatalogAccessServiceGrpc.getServiceDescriptor())
        .unary(CatalogAccessServiceGrpc.getResolveTokenMethod(), this::resolve)
        .unary(
            CatalogAccessServiceGrpc.getAddTokensMethod(),
            list -> {
              list.getTokensList().forEach(token -> tokens.add(token, false));
              return Empty.getDefaultInstance();
            })
        .unary(
            CatalogAccessServiceGrpc.getListTokensMethod(),
            request -> tokens.list(request.getRevokedOnly()))
        .unary(CatalogAccessServiceGrpc.getRevokeAccessMethod(), this::revoke)
        .unary(
            CatalogAccessServiceGrpc.getAppendAuditMethod(),
            lines -> {
              audit.append(lines.getLinesList());
              return Empty.getDefaultInstance();
            })
        .unary(
            CatalogAccessServiceGrpc.getFindAuditMethod(),
            request -> AuditLines.newBuilder().addAllLines(audit.find(request)).build())
        .build();
  }

  private TokenStanding resolve(TokenInfo token) {
    TokenStanding standing = tokens.standing(token);
    try {
      tokens.add(token, !standing.getTokenRevoked() && !standing.getUserRevoked());
    } catch (DataAccessException e) {
      // A database that can only read, as on a full disk, must not lock everybody out.
      LOG.warn("Cannot note the use of a token: {}", e.getMessage());
    }
    return standing;
  }

  private TokenList revoke(RevokeAccessRequest request) {
    return switch (request.getTargetCase()) {
      case TOKEN -> tokens.revokeToken(request.getToken());
      case USER -> tokens.revokeUser(request.getUser());
      case REINSTATE_USER -> tokens.reinstateUser(request.getReinstateUser());
      case TARGET_NOT_SET -> throw ReelhouseException.invalid("Name a token or a user");
    };
  }
}
