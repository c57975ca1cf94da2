package dev.reelhouse.gateway.access;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.HttpStatus;
import com.linecorp.armeria.common.RequestHeaders;
import com.linecorp.armeria.server.Server;
import com.nimbusds.jose.JOSEException;
import com.nimbusds.jose.JWSAlgorithm;
import com.nimbusds.jose.JWSHeader;
import com.nimbusds.jose.crypto.RSASSASigner;
import com.nimbusds.jose.jwk.JWKSet;
import com.nimbusds.jose.jwk.RSAKey;
import com.nimbusds.jose.jwk.gen.RSAKeyGenerator;
import com.nimbusds.jwt.JWTClaimsSet;
import com.nimbusds.jwt.PlainJWT;
import com.nimbusds.jwt.SignedJWT;
import dev.reelhouse.service.Scope;
import dev.reelhouse.storage.Location;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Tokens from an issuer on a loopback port, found by OpenID discovery. */
class OidcTest {
  private static volatile boolean issuerIsUp = true;
  private static RSAKey key;
  private static Server issuer;

  @BeforeAll
  static void start() throws JOSEException {
    key = new RSAKeyGenerator(2048).keyID("one").generate();
    issuer =
        Server.builder()
            .http(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
            .service(
                "/.well-known/openid-configuration",
                (_, _) ->
                    issuerIsUp
                        ? HttpResponse.ofJson(Map.of("issuer", url(), "jwks_uri", url() + "/keys"))
                        : HttpResponse.of(HttpStatus.SERVICE_UNAVAILABLE))
            .service("/keys", (_, _) -> HttpResponse.ofJson(new JWKSet(key).toJSONObject()))
            .build();
    issuer.start().join();
  }

  @AfterAll
  static void stop() {
    issuer.close();
  }

  @Test
  void claimsBecomePermissions() throws JOSEException {
    Authenticator authenticator = authenticator();

    assertThat(authenticator.verify(signed(key, claims())))
        .isEqualTo(new Permissions("someone", false, Scope.ALL));
    var limited =
        claims()
            .claim("scope", "openid read-write")
            .claim("entries", "a.*")
            .claim("sources", List.of("s3://b/a/"));
    assertThat(authenticator.verify(signed(key, limited)))
        .isEqualTo(
            new Permissions(
                "someone", true, new Scope(List.of("a.*"), List.of(new Location.S3("b", "a/")))));
    assertThat(
            authenticator
                .verify(signed(key, claims().claim("entries", List.of())))
                .scope()
                .covers("a"))
        .isFalse();
  }

  @Test
  void aTokenThatIsWrongInAnyWayIsRefused() throws JOSEException {
    Authenticator authenticator = authenticator();
    List<RequestHeaders> requests =
        List.of(
            signed(new RSAKeyGenerator(2048).keyID("one").generate(), claims()),
            signed(key, claims().audience("other")),
            signed(key, claims().issuer(url() + "/other")),
            signed(key, claims().issuer(Claims.ISSUER)),
            signed(key, claims().claim("exp", 1_000_000)),
            signed(key, claims().claim("exp", null)),
            signed(key, claims().subject(null)),
            bearer(new PlainJWT(claims().build()).serialize()));

    assertThat(requests)
        .allSatisfy(
            request ->
                assertThatThrownBy(() -> authenticator.verify(request))
                    .hasMessageContaining("not valid"));
    assertThatThrownBy(() -> authenticator.verify(signed(key, claims().claim("scope", "openid"))))
        .hasMessageContaining("grants neither");
  }

  @Test
  void permissionsMayLieInsideAClaim() throws JOSEException {
    var settings = new AccessSettings(true, null, url(), "redap", "realm_access.roles");
    var nested = claims().claim("realm_access", Map.of("roles", List.of("other", "read-write")));

    assertThat(
            new Authenticator(settings, _ -> {}, "127.0.0.1")
                .verify(signed(key, nested))
                .canWrite())
        .isTrue();
  }

  @Test
  void anIssuerWithAStraySlashIsNamedAsTheCause() {
    var settings = new AccessSettings(true, null, url() + "/", "redap", "scope");

    assertThatThrownBy(
            () -> new Authenticator(settings, _ -> {}, "127.0.0.1").verify(signed(key, claims())))
        .hasMessageContaining("must be exactly the issuer's own name");
  }

  @Test
  void anIssuerThatWasDownIsAskedAgain() throws JOSEException {
    issuerIsUp = false;
    Authenticator authenticator = authenticator();
    RequestHeaders request = signed(key, claims());
    try {
      assertThatThrownBy(() -> authenticator.verify(request)).hasMessageContaining("UNAVAILABLE");
    } finally {
      issuerIsUp = true;
    }

    assertThat(authenticator.verify(request).user()).isEqualTo("someone");
  }

  @Test
  void anyAddressButLoopbackNeedsAWayToCheckTokens() {
    AccessSettings unset = new AccessSettings(null, null, null, "redap", "permissions");

    assertThat(new Authenticator(unset, _ -> {}, "127.0.0.1").requiresTokens()).isFalse();
    assertThatThrownBy(() -> new Authenticator(unset, _ -> {}, "0.0.0.0"))
        .hasMessageContaining("Tokens are required");
  }

  private static Authenticator authenticator() {
    return new Authenticator(
        new AccessSettings(true, null, url(), "redap", "scope"), _ -> {}, "127.0.0.1");
  }

  private static String url() {
    return "http://127.0.0.1:" + issuer.activeLocalPort();
  }

  private static JWTClaimsSet.Builder claims() {
    return new JWTClaimsSet.Builder()
        .issuer(url())
        .audience("redap")
        .subject("someone")
        .claim("exp", Instant.now().getEpochSecond() + 600)
        .claim("scope", "openid read");
  }

  private static RequestHeaders signed(RSAKey signer, JWTClaimsSet.Builder claims)
      throws JOSEException {
    SignedJWT token =
        new SignedJWT(
            new JWSHeader.Builder(JWSAlgorithm.RS256).keyID("one").build(), claims.build());
    token.sign(new RSASSASigner(signer));
    return bearer(token.serialize());
  }

  private static RequestHeaders bearer(String token) {
    return RequestHeaders.of(HttpMethod.GET, "/", "authorization", "Bearer " + token);
  }
}
