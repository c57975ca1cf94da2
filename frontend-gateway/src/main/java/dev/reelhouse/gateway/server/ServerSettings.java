package dev.reelhouse.gateway.server;

import static java.util.Objects.requireNonNull;

import com.linecorp.armeria.common.TlsKeyPair;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryBudget;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.ssl.pem.PemContent;
import org.springframework.util.unit.DataSize;

/**
 * The public port.
 *
 * @param corsAllowOrigin origins that browsers may call from, besides rerun.io and loopback
 * @param allowHost names by which clients may address a server that has no tokens
 * @param tlsCert a PEM certificate chain, which with {@code tlsKey} turns TLS on
 * @param maxMessageSize the largest gRPC request message or HTTP request body
 * @param requestBudget what the large requests that are open may add up to
 * @param autoStart false leaves it to the application to call {@link PublicServer#start}
 * @param drainTimeout how long open requests may go on once the server is asked to stop
 */
@ConfigurationProperties("reelhouse")
public record ServerSettings(
    @DefaultValue("127.0.0.1") String host,
    @DefaultValue("51234") int port,
    @DefaultValue List<String> corsAllowOrigin,
    @DefaultValue List<String> allowHost,
    @Nullable Path tlsCert,
    @Nullable Path tlsKey,
    @DefaultValue("256MB") DataSize maxMessageSize,
    @DefaultValue("1GB") DataSize requestBudget,
    @DefaultValue("true") boolean autoStart,
    @DefaultValue("5s") Duration drainTimeout) {

  /** A message is held whole, more than once, so a small heap lowers the limit. */
  int maxMessageBytes(MemoryBudget budget) {
    return Math.toIntExact(Math.min(maxMessageSize.toBytes(), budget.heapBytes() / 4));
  }

  /** Always has room for one message. */
  long requestBudgetBytes(MemoryBudget budget) {
    return Math.max(
        maxMessageBytes(budget), Math.min(requestBudget.toBytes(), budget.heapBytes() / 4));
  }

  InetSocketAddress address() {
    InetSocketAddress address = new InetSocketAddress(host, port);
    if (address.isUnresolved()) {
      throw ReelhouseException.invalid("The host '" + host + "' has no address");
    }
    return address;
  }

  /** Reads the two PEM files. */
  TlsKeyPair tlsKeyPair() {
    if (tlsCert == null || tlsKey == null) {
      throw ReelhouseException.invalid("TLS needs both a certificate and its key");
    }
    try {
      // Unlike Armeria's, Spring's parser also reads `BEGIN EC PRIVATE KEY`.
      return TlsKeyPair.of(
          requireNonNull(PemContent.load(tlsKey).getPrivateKey()),
          PemContent.load(tlsCert).getCertificates());
    } catch (IOException | IllegalArgumentException | IllegalStateException e) {
      throw ReelhouseException.invalid(
          "Cannot read a PEM certificate and key from %s and %s: %s"
              .formatted(tlsCert, tlsKey, e.getMessage()));
    }
  }

  public boolean usesTls() {
    return tlsCert != null || tlsKey != null;
  }
}
