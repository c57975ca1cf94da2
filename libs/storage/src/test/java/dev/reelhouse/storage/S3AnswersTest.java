package dev.reelhouse.storage;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.AwsCredentialsProvider;
import software.amazon.awssdk.auth.credentials.AwsCredentialsProviderChain;
import software.amazon.awssdk.regions.Region;

/** Answers of Amazon S3 that SeaweedFS never gives, from a server that follows a script. */
class S3AnswersTest {
  private static final String OK = "200 abc";
  private static final Location AT = Location.parse("s3://bucket/a");
  private static final StoredObject OBJECT = new StoredObject(AT, 3, "tag", null);

  private final AtomicInteger requests = new AtomicInteger();
  private AwsCredentialsProvider credentials = () -> AwsBasicCredentials.create("key", "secret");
  private BucketAccess buckets = BucketAccess.USUAL;
  private HttpServer server;
  private Storage storage;

  @AfterEach
  void stop() {
    storage.close();
    server.stop(0);
  }

  @Test
  void aPublicBucketNeedsNoCredentialsAndOthersSayWhyThereAreNone() throws IOException {
    AwsCredentialsProvider expired =
        () -> {
          throw new IllegalStateException("the session has expired");
        };
    credentials = AwsCredentialsProviderChain.of(expired);
    buckets = new BucketAccess(Set.of("bucket"), Set.of());
    serve(request -> header(request, "Authorization") == null ? OK : "403 AccessDenied");

    assertThat(read(OBJECT)).isEqualTo("abc");
    assertThatThrownBy(() -> storage.stat(Location.parse("s3://other/a")))
        .hasMessageContainingAll("no AWS credentials", "the session has expired");
  }

  @Test
  void onlyTheListedBucketsArePaidFor() throws IOException {
    buckets = new BucketAccess(Set.of(), Set.of("bucket"));
    serve(
        request ->
            "requester".equals(header(request, "x-amz-request-payer")) ? OK : "403 AccessDenied");

    assertThat(read(OBJECT)).isEqualTo("abc");
    assertThatThrownBy(() -> storage.readTail(Location.parse("s3://other/a"), 3))
        .hasMessageContaining("REELHOUSE_REQUESTER_PAYS_BUCKETS")
        .hasCauseInstanceOf(AccessDenied.class);
  }

  @Test
  void aVersionThatMayNotBeNamedIsPinnedByItsTag() throws IOException {
    serve(request -> "tag".equals(header(request, "If-Match")) ? OK : "403 AccessDenied");

    assertThat(read(new StoredObject(AT, 3, "tag", "v1"))).isEqualTo("abc");
  }

  @Test
  void throttlingIsWaitedOut() throws IOException {
    serve(_ -> requests.get() <= 4 ? "503 SlowDown" : OK);

    assertThat(read(OBJECT)).isEqualTo("abc");
  }

  @Test
  void anArchivedObjectIsNamedAndNotRetried() throws IOException {
    serve(_ -> "403 InvalidObjectState");

    assertThatThrownBy(() -> read(OBJECT))
        .hasMessageContaining("restore it")
        .isInstanceOfSatisfying(
            ReelhouseException.class,
            e -> assertThat(e.code()).isEqualTo(ErrorCode.FAILED_PRECONDITION));
    assertThat(requests).hasValue(1);
  }

  @Test
  void aWriteHasAChecksumAndOutlastsAConflict(@TempDir Path folder) throws IOException {
    serve(
        request -> {
          if (!"kAFQmDzST7DWlj99KOF/cg==".equals(header(request, "Content-MD5"))) {
            return "400 InvalidRequest";
          }
          return requests.get() == 1 ? "409 ConditionalRequestConflict" : OK;
        });

    assertThat(storage.put(AT, Files.writeString(folder.resolve("a"), "abc")).size()).isEqualTo(3);
  }

  @Test
  void aStoreThatIgnoresConditionsIsFoundOut() throws IOException {
    serve(_ -> requests.get() == 2 ? "412 PreconditionFailed" : OK);

    assertThat(storage.honoursConditionalWrites(AT)).isTrue();
    assertThat(storage.honoursConditionalWrites(AT)).isFalse();
  }

  private String read(StoredObject object) {
    return UTF_8.decode(storage.read(object, 0, 3)).toString();
  }

  private static String header(HttpExchange request, String name) {
    return request.getRequestHeaders().getFirst(name);
  }

  /** The script gives a status, and then a body or an error's code. */
  private void serve(Function<HttpExchange, String> script) throws IOException {
    server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext(
        "/",
        request -> {
          try (request) {
            request.getRequestBody().readAllBytes();
            requests.incrementAndGet();
            String answer = script.apply(request);
            String text = answer.substring(4);
            byte[] body =
                (answer.equals(OK) ? text : "<Error><Code>" + text + "</Code></Error>")
                    .getBytes(UTF_8);
            request.getResponseHeaders().set("ETag", "tag");
            boolean empty = answer.equals(OK) && !request.getRequestMethod().equals("GET");
            request.sendResponseHeaders(
                Integer.parseInt(answer.substring(0, 3)), empty ? -1 : body.length);
            request.getResponseBody().write(empty ? new byte[0] : body);
          }
        });
    server.start();
    URI endpoint = URI.create("http://127.0.0.1:" + server.getAddress().getPort());
    storage = new Storage(new S3Settings(endpoint, Region.US_EAST_1, credentials), buckets);
  }
}
