package dev.reelhouse.gateway.access;

import com.github.benmanes.caffeine.cache.AsyncCache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.common.base.Throwables;
import com.linecorp.armeria.common.RequestHeaders;
import com.nimbusds.jwt.SignedJWT;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.service.Caller;
import io.grpc.Context;
import io.grpc.Metadata;
import io.grpc.Status;
import java.text.ParseException;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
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

  /** How long a token may outlive its key, its expiry or its revocation. */
  private static final Duration TRUSTED_FOR = Duration.ofSeconds(2);

  private final AccessSettings settings;
  private final Revocations revocations;
  private final boolean required;
  private final @Nullable TokenKeys keys;
  private final @Nullable JwtDecoder oidc;
  private final AsyncCache<String, Verified> verified =
      Caffeine.newBuilder()
          .maximumSize(10_000)
          .expireAfterWrite(TRUSTED_FOR)
          .executor(Workers.pool())
          .buildAsync();

  private record Verified(Permissions permissions, TokenInfo info) {}

  Authenticator(
      AccessSettings settings,
      Revocations revocations,
      @Value("${reelhouse.host:127.0.0.1}") String host) {
    this.settings = settings;
    this.revocations = revocations;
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
    if (!required) {
      return Permissions.UNRESTRICTED;
    }
    CompletableFuture<Verified> found = verified.getIfPresent(token(request::get));
    return found != null && found.state() == Future.State.SUCCESS
        ? found.resultNow().permissions
        : null;
  }

  /**
   * Checks the token, which may take a read of the key file, and calls to the catalog and the OIDC
   * issuer.
   */
  public Permissions verify(RequestHeaders request) {
    return Workers.await(check(token(request::get))).permissions;
  }

  /** As {@link #verify}, without blocking. */
  public CompletableFuture<?> verifyAgain(RequestHeaders request) {
    return check(token(request::get));
  }

  /** Calls with one token share a check, so it runs under no caller's cancellation. */
  private CompletableFuture<Verified> check(String token) {
    Context caller = Caller.current().addTo(Context.ROOT);
    return verified.get(
        token,
        (_, pool) ->
            CompletableFuture.supplyAsync(
                () -> {
                  Verified decoded = decode(token);
                  revocations.admit(decoded.info);
                  return decoded;
                },
                caller.fixedContextExecutor(pool)));
  }

  /** The token with which a gRPC call was admitted, or null if tokens are off. */
  public @Nullable TokenInfo tokenOf(Metadata headers) {
    return required
        ? describe(
            token(name -> headers.get(Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER))))
        : null;
  }

  /** Fails unless the token is valid, whether or not it is revoked. */
  public TokenInfo describe(String token) {
    return decode(token).info;
  }

  /** The tokens that {@code reelhouse token} has noted beside the keys. */
  public List<TokenInfo> issued() {
    return keys == null ? List.of() : new IssuedTokens(keys).all();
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

  private Verified decode(String token) {
    try {
      SignedJWT unverified = SignedJWT.parse(token);
      if (keys != null && Claims.ISSUER.equals(unverified.getJWTClaimsSet().getIssuer())) {
        SecretKey key =
            keys.find(unverified.getHeader().getKeyID())
                .orElseThrow(() -> refused("its key is retired, or is another server's"));
        NimbusJwtDecoder own = NimbusJwtDecoder.withSecretKey(key).build();
        Jwt jwt = validating(own, Claims.ISSUER, Claims.AUDIENCE, Duration.ZERO).decode(token);
        return verified(unverified, Claims.read(jwt, Claims.PERMISSIONS));
      }
      if (oidc == null) {
        throw refused("its issuer is not one that this server trusts");
      }
      return verified(unverified, Claims.read(oidc.decode(token), settings.oidcPermissionsClaim()));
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

  private static Verified verified(SignedJWT token, Permissions permissions) throws ParseException {
    return new Verified(permissions, TokenInfos.of(token, permissions));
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
