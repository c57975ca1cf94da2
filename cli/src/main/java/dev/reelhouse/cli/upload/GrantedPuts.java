package dev.reelhouse.cli.upload;

import com.google.common.hash.Hashing;
import dev.reelhouse.cli.client.ServerUrl;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.HttpRequest;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.time.Duration;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.zip.CRC32;
import okhttp3.ConnectionPool;
import okhttp3.OkHttpClient;
import okhttp3.Protocol;
import okhttp3.Request;
import okhttp3.RequestBody;
import okhttp3.Response;
import okhttp3.tls.HandshakeCertificates;
import org.jspecify.annotations.Nullable;

/** Sends the PUTs that the server grants, each with a checksum that its receiver verifies. */
final class GrantedPuts implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofMinutes(2);
  private static final int MAX_ERROR_BYTES = 500;

  private final String origin;
  private final OkHttpClient http;

  GrantedPuts(ServerUrl server, @Nullable Path trusted, int connections) {
    origin = (server.tls() ? "https://" : "http://") + server.host() + ":" + server.port();
    OkHttpClient.Builder builder =
        new OkHttpClient.Builder()
            // A connection for each PUT fills a long link better than one that they share.
            .protocols(List.of(Protocol.HTTP_1_1))
            .connectionPool(new ConnectionPool(connections, 1, TimeUnit.MINUTES))
            .followRedirects(false)
            .readTimeout(PATIENCE)
            .writeTimeout(PATIENCE);
    if (trusted != null) {
      HandshakeCertificates certificates = trusting(trusted);
      builder.sslSocketFactory(certificates.sslSocketFactory(), certificates.trustManager());
    }
    http = builder.build();
  }

  /** The bucket of a direct upload may have an ordinary certificate. */
  private static HandshakeCertificates trusting(Path pem) {
    var builder = new HandshakeCertificates.Builder().addPlatformTrustedCertificates();
    try (InputStream in = Files.newInputStream(pem)) {
      CertificateFactory.getInstance("X.509")
          .generateCertificates(in)
          .forEach(certificate -> builder.addTrustedCertificate((X509Certificate) certificate));
    } catch (IOException | GeneralSecurityException e) {
      throw ReelhouseException.invalid("Cannot read --tls-ca: " + e.getMessage());
    }
    return builder.build();
  }

  /** Returns the ETag. A failure has the gRPC status that means the same. */
  String put(HttpRequest grant, ByteBuffer bytes) {
    Request.Builder request =
        new Request.Builder()
            .url(grant.getSameOrigin() ? origin + grant.getUrl() : grant.getUrl())
            .put(RequestBody.create(bytes.array(), null, 0, bytes.limit()));
    grant.getHeadersList().forEach(header -> request.header(header.getName(), header.getValue()));
    if (grant.getSameOrigin()) {
      CRC32 crc = new CRC32();
      crc.update(bytes.array(), 0, bytes.limit());
      request.header("x-reelhouse-crc32", HexFormat.of().toHexDigits((int) crc.getValue()));
    } else {
      request.header("Content-MD5", md5(bytes));
    }
    try (Response response = http.newCall(request.build()).execute()) {
      if (!response.isSuccessful()) {
        throw refusal(response.code(), response.peekBody(MAX_ERROR_BYTES).string().strip());
      }
      return Objects.toString(response.header("ETag"), "");
    } catch (IOException e) {
      throw Status.UNAVAILABLE.withCause(e).asRuntimeException();
    }
  }

  /** The one checksum that S3 verifies without its being part of the signature. */
  @SuppressWarnings("deprecation")
  private static String md5(ByteBuffer bytes) {
    return Base64.getEncoder()
        .encodeToString(Hashing.md5().hashBytes(bytes.array(), 0, bytes.limit()).asBytes());
  }

  private static StatusRuntimeException refusal(int code, String text) {
    Status status =
        switch (code) {
          case 400 ->
              text.contains("BadDigest") || text.contains("RequestTimeout")
                  ? Status.UNAVAILABLE
                  : Status.INVALID_ARGUMENT;
          case 403 -> Status.PERMISSION_DENIED;
          case 404 -> Status.NOT_FOUND;
          case 412 -> Status.ALREADY_EXISTS;
          case 408, 409, 429, 500, 502, 503, 504 -> Status.UNAVAILABLE;
          default -> Status.UNKNOWN;
        };
    return status.withDescription("HTTP %d: %s".formatted(code, text)).asRuntimeException();
  }

  @Override
  public void close() {
    http.connectionPool().evictAll();
  }
}
