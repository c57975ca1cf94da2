package dev.reelhouse.gateway.access;

import com.google.common.hash.Hashing;
import com.google.protobuf.Timestamp;
import com.nimbusds.jwt.JWTClaimsSet;
import com.nimbusds.jwt.SignedJWT;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.storage.Location;
import java.text.ParseException;
import java.util.Objects;

/** Describes tokens without giving them away. */
final class TokenInfos {
  private TokenInfos() {}

  /** The id leaves out the signature, which can be written in more than one way. */
  static TokenInfo of(SignedJWT token, Permissions permissions) throws ParseException {
    JWTClaimsSet claims = token.getJWTClaimsSet();
    boolean own = Claims.ISSUER.equals(claims.getIssuer());
    return TokenInfo.newBuilder()
        .setId(Hashing.sha256().hashBytes(token.getSigningInput()).toString().substring(0, 16))
        .setUser(permissions.user())
        .setCanWrite(permissions.canWrite())
        .addAllEntries(permissions.scope().entries())
        .addAllSources(permissions.scope().sources().stream().map(Location::toString).toList())
        .setExpiresAt(
            Timestamp.newBuilder()
                .setSeconds(claims.getExpirationTime().toInstant().getEpochSecond()))
        .setKeyId(own ? Objects.toString(token.getHeader().getKeyID(), "") : "")
        .build();
  }
}
