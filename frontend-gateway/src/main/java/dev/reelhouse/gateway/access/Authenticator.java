package dev.reelhouse.gateway.access;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.base.Throwables;
import com.linecorp.armeria.common.RequestHeaders;
import com.nimbusds.jwt.SignedJWT;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import io.grpc.Metadata;
import io.grpc.Status;
import java.text.ParseException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;
import javax.crypto.SecretKey;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.security.oauth2.core.DelegatingOAuth2TokenValidator;
import org.springframework.security.oauth2.jwt.BadJwtException;
import org.springframework.security.oauth2.jwt.Jwt;
import org.springframework.security.oauth2.jwt.JwtAudienceValidator;
import org.springframework.security.oauth2.jwt.JwtDecoder;
import org.springframework.security.oauth2.jwt.JwtDecoderInitializationException;
import org.springframework.security.oauth2.jwt.JwtException;
import org.springframework.security.oauth2.jwt.JwtIssuerValidator;
import org.springframework.security.oauth2.jwt.JwtTimestampValidator;
import org.springframework.security.oauth2.jwt.NimbusJwtDecoder;
import org.springframework.security.oauth2.jwt.SupplierJwtDecoder;
import org.springframework.stereotype.Component;

/** Turns a request's token into {@link Permissions}. */
@Component
public final class Authenticator {
  private static final Logger LOG = LoggerFactory.getLogger(Authenticator.class);
  private static final String BEARER = "Bearer ";

  /** How long a token may outlive its key or its expiry. */
  private static final Duration TRUSTED_FOR = Duration.ofSeconds(2);

  private final AccessSettings settings;
  private final boolean required;
  private final @Nullable TokenKeys keys;
  private final @Nullable JwtDecoder oidc;
  private final Cache<String, Permissions> verified =
      Caffeine.newBuilder().maximumSize(10_000).expireAfterWrite(TRUSTED_FOR).build();

  Authenticator(AccessSettings settings, @Value("${reelhouse.host:127.0.0.1}") String host) {
    this.settings = settings;
    required = settings.requiresTokens(host);
    keys = settings.keyFile() == null ? null : new TokenKeys(settings.keyFile());
    String issuer = settings.oidcIssuer();
    oidc =
        issuer == null || issuer.isBlank() ? null : new SupplierJwtDecoder(() -> discover(issuer));
    if (required && keys == null && oidc == null) {
      throw ReelhouseException.invalid(
          "Tokens are required: set REELHOUSE_AUTH_KEY_FILE or REELHOUSE_AUTH_OIDC_ISSUER");
    }
    if (required && keys != null) {
      LOG.info("Accepting tokens signed with the keys {}", keys.ids());
    }
  }

  public boolean requiresTokens() {
    return required;
  }

  /** The caller's permissions if they are known without work that blocks. */
  public @Nullable Permissions known(RequestHeaders request) {
    return required ? verified.getIfPresent(token(request::get)) : Permissions.UNRESTRICTED;
  }

  /** Checks the token, which may take a read of the key file or a call to the OIDC issuer. */
  public Permissions verify(RequestHeaders request) {
    return verified.get(token(request::get), this::decode);
  }

  /** What ends a token: its expiry, and its key, which is empty for an OIDC token. */
  public record Lifetime(Instant expires, String keyId) {}

  /** That of the token with which a gRPC call was admitted, or null if tokens are off. */
  public @Nullable Lifetime lifetime(Metadata headers) {
    if (!required) {
      return null;
    }
    try {
      SignedJWT token =
          SignedJWT.parse(
              token(name -> headers.get(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER))));
      boolean own = Claims.ISSUER.equals(token.getJWTClaimsSet().getIssuer());
      return new Lifetime(
          token.getJWTClaimsSet().getExpirationTime().toInstant(),
          own ? token.getHeader().getKeyID() : "");
    } catch (ParseException e) {
      throw refused("it is not a signed JWT");
    }
  }

  public boolean isRetired(String keyId) {
    return !keyId.isEmpty() && (keys == null || keys.find(keyId).isEmpty());
  }

  private static String token(Function<String, @Nullable String> headers) {
    String header = Objects.toString(headers.apply("authorization"), "");
    String token =
        header.regionMatches(true, 0, BEARER, 0, BEARER.length())
            ? header.substring(BEARER.length())
            : Objects.toString(headers.apply("x-chroma-token"), "");
    if (token.isBlank()) {
      throw new ReelhouseException(
          ErrorCode.UNAUTHENTICATED, "This server needs a token: see `reelhouse token`");
    }
    return token.strip();
  }

  private Permissions decode(String token) {
    try {
      SignedJWT unverified = SignedJWT.parse(token);
      if (keys != null && Claims.ISSUER.equals(unverified.getJWTClaimsSet().getIssuer())) {
        SecretKey key =
            keys.find(unverified.getHeader().getKeyID())
                .orElseThrow(() -> refused("its key is retired, or is another server's"));
        NimbusJwtDecoder own = NimbusJwtDecoder.withSecretKey(key).build();
        Jwt jwt = validating(own, Claims.ISSUER, Claims.AUDIENCE, Duration.ZERO).decode(token);
        return Claims.read(jwt, Claims.PERMISSIONS);
      }
      if (oidc == null) {
        throw refused("its issuer is not one that this server trusts");
      }
      return Claims.read(oidc.decode(token), settings.oidcPermissionsClaim());
    } catch (ParseException e) {
      throw refused("it is not a signed JWT");
    } catch (BadJwtException e) {
      throw refused(String.valueOf(e.getMessage()));
    } catch (JwtException | JwtDecoderInitializationException e) {
      String cause = Throwables.getRootCause(e).toString();
      LOG.warn("Cannot get the keys of the OIDC issuer {}: {}", settings.oidcIssuer(), cause);
      if (cause.contains("did not match the requested issuer")) {
        throw new ReelhouseException(
            ErrorCode.FAILED_PRECONDITION,
            "REELHOUSE_AUTH_OIDC_ISSUER must be exactly the issuer's own name, with or without its final slash: "
                + Throwables.getRootCause(e).getMessage());
      }
      throw Status.UNAVAILABLE
          .withDescription("The OIDC issuer does not answer")
          .asRuntimeException();
    }
  }

  private JwtDecoder discover(String issuer) {
    NimbusJwtDecoder decoder =
        NimbusJwtDecoder.withIssuerLocation(issuer).validateType(false).build();
    return validating(decoder, issuer, settings.oidcAudience(), Duration.ofMinutes(1));
  }

  private static JwtDecoder validating(
      NimbusJwtDecoder decoder, String issuer, String audience, Duration clockSkew) {
    JwtTimestampValidator times = new JwtTimestampValidator(clockSkew);
    times.setAllowEmptyExpiryClaim(false);
    decoder.setJwtValidator(
        new DelegatingOAuth2TokenValidator<>(
            List.of(times, new JwtIssuerValidator(issuer), new JwtAudienceValidator(audience))));
    return decoder;
  }

  static ReelhouseException refused(String why) {
    return new ReelhouseException(ErrorCode.UNAUTHENTICATED, "The token is not valid: " + why);
  }
}
