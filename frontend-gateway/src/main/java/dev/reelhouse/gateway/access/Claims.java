package dev.reelhouse.gateway.access;

import com.google.common.base.Splitter;
import com.nimbusds.jwt.JWTClaimsSet;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.service.Scope;
import dev.reelhouse.storage.Location;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.springframework.security.oauth2.jwt.Jwt;

/** {@link Permissions} as the claims of a JWT, in the form that Rerun's clients read too. */
final class Claims {
  static final String ISSUER = "reelhouse";
  static final String AUDIENCE = "redap";
  static final String PERMISSIONS = "permissions";

  private static final String READ = "read";
  private static final String READ_WRITE = "read-write";
  private static final String SEND = "send";
  private static final String ENTRIES = "entries";
  private static final String SOURCES = "sources";

  private Claims() {}

  static JWTClaimsSet write(Permissions permissions, List<String> hosts, Instant now, Instant end) {
    return new JWTClaimsSet.Builder()
        .issuer(ISSUER)
        .audience(AUDIENCE)
        // Two tokens with the same flags must differ, or revoking one would end both.
        .jwtID(RandomIds.toHex(RandomIds.next()))
        .subject(permissions.user())
        .claim("iat", now.getEpochSecond())
        .claim("exp", end.getEpochSecond())
        .claim("allowed_hosts", hosts)
        .claim(
            PERMISSIONS,
            List.of(permissions.onlySends() ? SEND : permissions.canWrite() ? READ_WRITE : READ))
        .claim(ENTRIES, permissions.scope().entries())
        .claim(SOURCES, permissions.scope().sources().stream().map(Location::toString).toList())
        .build();
  }

  static Permissions read(Jwt token, String permissionsClaim) {
    String user = token.getSubject();
    if (user == null || user.isEmpty()) {
      throw Authenticator.refused("it has no subject");
    }
    // An OAuth scope is one string of words.
    List<String> granted =
        strings(token, permissionsClaim).stream()
            .flatMap(Pattern.compile(" ")::splitAsStream)
            .toList();
    boolean onlySends = !granted.contains(READ) && !granted.contains(READ_WRITE);
    // Another issuer may mean something else by the word.
    if (onlySends && !(granted.contains(SEND) && ISSUER.equals(token.getClaimAsString("iss")))) {
      throw Permissions.denied(
          "The token's claim '%s' grants neither read nor read-write".formatted(permissionsClaim));
    }
    return new Permissions(
        user,
        onlySends || granted.contains(READ_WRITE),
        new Scope(
            token.hasClaim(ENTRIES) ? strings(token, ENTRIES) : Scope.ALL.entries(),
            strings(token, SOURCES).stream().map(Location::parse).toList()),
        onlySends);
  }

  /** A name that is no claim is a dotted path into one, such as {@code realm_access.roles}. */
  private static List<String> strings(Jwt token, String claim) {
    if (!token.hasClaim(claim) && claim.contains(".")) {
      Object value = token.getClaims();
      for (String name : Splitter.on('.').split(claim)) {
        value = value instanceof Map<?, ?> members ? members.get(name) : null;
      }
      return value instanceof List<?> items
          ? items.stream().map(String::valueOf).toList()
          : Stream.ofNullable(value).map(String::valueOf).toList();
    }
    return Objects.requireNonNullElse(token.getClaimAsStringList(claim), List.of());
  }
}
