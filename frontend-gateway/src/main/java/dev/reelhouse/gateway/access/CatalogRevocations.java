package dev.reelhouse.gateway.access;

import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.catalog.CatalogAccessServiceGrpc;
import dev.reelhouse.proto.catalog.TokenStanding;
import dev.reelhouse.service.InternalChannels;
import org.springframework.stereotype.Component;

/** Asks the catalog, which all gateways share. */
@Component
final class CatalogRevocations implements Revocations {
  private final CatalogAccessServiceGrpc.CatalogAccessServiceBlockingStub catalog;

  CatalogRevocations(InternalChannels channels) {
    catalog = CatalogAccessServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void admit(TokenInfo token) {
    TokenStanding standing = catalog.resolveToken(token);
    if (standing.getTokenRevoked()) {
      throw Authenticator.refused("it has been revoked");
    }
    if (standing.getUserRevoked()) {
      throw Authenticator.refused("its user has been revoked");
    }
  }
}
