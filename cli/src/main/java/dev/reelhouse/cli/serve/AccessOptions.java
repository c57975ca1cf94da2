package dev.reelhouse.cli.serve;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AccessSettings;
import dev.reelhouse.gateway.access.TokenKeys;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags of {@code serve} that say who may connect, and how. */
public final class AccessOptions {
  @Option(names = "--auth", description = "Require tokens, as any --host but loopback does.")
  boolean auth;

  @Option(names = "--no-auth", description = "Let everybody who reaches the port read and write.")
  boolean noAuth;

  @Option(
      names = "--oidc-issuer",
      paramLabel = "URL",
      description = "Also accept the tokens of this OpenID Connect provider. Implies --auth.")
  @Nullable String oidcIssuer;

  @Option(
      names = "--allow-host",
      paramLabel = "NAME",
      description = "A name by which clients may address a server without tokens. Repeatable.")
  List<String> hosts = new ArrayList<>();

  @Option(names = "--tls-cert", paramLabel = "FILE", description = "A PEM certificate chain.")
  @Nullable Path tlsCert;

  @Option(names = "--tls-key", paramLabel = "FILE", description = "The certificate's PEM key.")
  @Nullable Path tlsKey;

  boolean requiresTokens(String host) {
    boolean asked = auth || oidcIssuer != null;
    if (asked && noAuth) {
      throw ReelhouseException.invalid("--no-auth goes with neither --auth nor --oidc-issuer");
    }
    return !noAuth
        && (asked
            || Boolean.parseBoolean(System.getenv("REELHOUSE_AUTH_ENABLED"))
            || !AccessSettings.isLoopback(host));
  }

  Map<String, Object> properties(String host, Path dataDir) {
    Map<String, Object> properties = new HashMap<>();
    properties.put("reelhouse.audit-file", dataDir.resolve("audit.log").toString());
    properties.put("reelhouse.auth.enabled", requiresTokens(host));
    if (requiresTokens(host)) {
      properties.put(
          "reelhouse.auth.key-file", TokenKeys.inDataDir(dataDir).createIfMissing().file());
    }
    properties.put("reelhouse.auth.oidc-issuer", oidcIssuer);
    properties.put("reelhouse.allow-host", hosts.isEmpty() ? null : hosts);
    properties.put("reelhouse.tls-cert", tlsCert);
    properties.put("reelhouse.tls-key", tlsKey);
    properties.values().removeIf(Objects::isNull);
    return properties;
  }
}
