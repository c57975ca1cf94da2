package dev.reelhouse.storage;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Workers;
import dev.reelhouse.testing.TestS3;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.auth.credentials.AwsSessionCredentials;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.services.s3.model.DeleteMarkerEntry;
import software.amazon.awssdk.services.s3.model.ObjectVersion;

class S3StoreTest extends StoreContract {
  private static final TestS3 S3 = TestS3.get();
  private static final Storage STORAGE = new Storage();

  private final Location root = Location.parse(S3.newPrefix());

  @Override
  Storage storage() {
    return STORAGE;
  }

  @Override
  Location root() {
    return root;
  }

  @Override
  void replace(Location location, byte[] bytes) {
    S3.upload(((Location.S3) location).key(), bytes);
  }

  @Test
  void listsPastOnePage() {
    List<Location> all = IntStream.range(0, 1005).mapToObj(i -> root.resolve("k" + i)).toList();
    Workers.forEach(all, 4, at -> replace(at, new byte[0]));
    assertThat(list(root).stream().map(StoredObject::location))
        .hasSameElementsAs(all)
        .hasSize(1005);
  }

  @Test
  void aBrokenBodyResumes() throws IOException {
    byte[] bytes = random(500_000);
    StoredObject stored = put("a", bytes);
    try (var proxy = new BreakingProxy(S3.endpoint(), 60_000, () -> {});
        Storage flaky = through(proxy)) {
      ByteBuffer target = ByteBuffer.allocate(300_000);
      flaky.read(
          stored, List.of(new ByteRange(7, 100_000), new ByteRange(250_000, 200_000)), target);
      assertThat(target.flip())
          .isEqualTo(
              ByteBuffer.allocate(300_000)
                  .put(bytes, 7, 100_000)
                  .put(bytes, 250_000, 200_000)
                  .flip());
      assertThat(flaky.readTail(stored.location(), 200_000).bytes())
          .isEqualTo(ByteBuffer.wrap(bytes, 300_000, 200_000));
      assertThat(proxy.connections()).isGreaterThan(8);
    }
  }

  @Test
  void aResumedReadNeverMixesTwoVersions() throws IOException {
    StoredObject stored = put("a", random(100_000)).unpinned();
    Runnable change = () -> replace(stored.location(), new byte[100_000]);
    try (var proxy = new BreakingProxy(S3.endpoint(), 60_000, change);
        Storage flaky = through(proxy)) {
      assertFails(
          ErrorCode.SOURCE_CHANGED, stored.location(), () -> flaky.read(stored, 0, 100_000));
    }
  }

  @Test
  void aServerThatNeverAnswersInFullIsAFailure() throws IOException {
    StoredObject stored = put("a", random(100));
    try (var proxy = new BreakingProxy(S3.endpoint(), 0, () -> {});
        Storage broken = through(proxy)) {
      assertFails(ErrorCode.STORAGE_FAILURE, stored.location(), () -> broken.read(stored, 0, 100));
    }
  }

  @Test
  void aVersionedObjectStaysReadableAfterItIsReplaced() throws IOException {
    S3.client().createBucket(request -> request.bucket("versioned"));
    S3.client()
        .putBucketVersioning(
            request ->
                request.bucket("versioned").versioningConfiguration(it -> it.status("Enabled")));
    Location at = Location.parse("s3://versioned/a");
    StoredObject first = STORAGE.put(at, Files.write(staging.resolve("a"), random(10)));

    S3.client()
        .putObject(request -> request.bucket("versioned").key("a"), RequestBody.fromString("new"));

    assertThat(STORAGE.read(first, 0, 10)).isEqualTo(ByteBuffer.wrap(random(10)));
  }

  @Test
  void purgingRemovesEveryVersionOfDeletedObjectsAlone() {
    String bucket = "purged";
    S3.client().createBucket(request -> request.bucket(bucket));
    S3.client()
        .putBucketVersioning(
            request -> request.bucket(bucket).versioningConfiguration(it -> it.status("Enabled")));
    Location folder = Location.parse("s3://purged/own");
    for (int round = 0; round < 2; round++) {
      for (String key : List.of("own/gone a+b", "own/present", "own/spared", "other/gone")) {
        S3.client()
            .putObject(request -> request.bucket(bucket).key(key), RequestBody.fromString("x"));
        if (!key.equals("own/present")) {
          STORAGE.delete(new Location.S3(bucket, key));
        }
      }
    }

    assertThat(STORAGE.purgeDeleted(folder, _ -> Set.of(folder.resolve("spared")))).isTrue();

    var left = S3.client().listObjectVersions(request -> request.bucket(bucket));
    assertThat(left.versions().stream().map(ObjectVersion::key))
        .containsExactlyInAnyOrder(
            "other/gone", "other/gone", "own/present", "own/present", "own/spared", "own/spared");
    assertThat(left.deleteMarkers().stream().map(DeleteMarkerEntry::key))
        .containsOnly("other/gone", "own/spared");
  }

  @Test
  void aSignedUrlEndsWithTheCredentialsThatSignedIt() throws IOException {
    StoredObject stored = put("a", random(10));
    S3Settings usual = STORAGE.s3Settings();
    AwsSessionCredentials role =
        AwsSessionCredentials.builder()
            .accessKeyId("role")
            .secretAccessKey("secret")
            .sessionToken("token")
            .expirationTime(Instant.now().plus(Duration.ofHours(1)))
            .build();
    var settings = new S3Settings(usual.endpoint(), usual.region(), () -> role);
    try (Storage temporary = new Storage(settings, BucketAccess.USUAL)) {
      DirectUrl direct = temporary.directUrl(stored, Duration.ofHours(12), true);
      assertThat(direct.lifetime()).isBetween(Duration.ofMinutes(30), Duration.ofHours(1));
      assertThat(direct.url()).hasParameter("X-Amz-Security-Token", "token");
    }
    assertThat(STORAGE.directUrl(stored, Duration.ofHours(12), true).lifetime()).hasHours(12);
  }

  @Test
  void onlyASignedUrlOpensAPrivateObject() throws IOException {
    StoredObject stored = put("caf\u00e9 #1+%.rrd", random(10));
    URI signed = STORAGE.directUrl(stored, Duration.ofMinutes(1), true).url();
    URI plain = STORAGE.directUrl(stored, Duration.ofMinutes(1), false).url();

    try (InputStream body = signed.toURL().openStream()) {
      assertThat(body).hasBinaryContent(random(10));
    }
    assertThat(signed.toString()).startsWith(plain + "?");
    assertThatThrownBy(() -> plain.toURL().openStream()).hasMessageContaining("403");
  }

  @Test
  void wrongCredentialsAreNamedAsTheCause() {
    var settings =
        new S3Settings(
            S3.endpoint(),
            STORAGE.s3Settings().region(),
            () -> AwsBasicCredentials.create("no", "no"));
    try (Storage stranger = new Storage(settings, BucketAccess.USUAL)) {
      assertFails(ErrorCode.STORAGE_FAILURE, "credentials", () -> stranger.stat(root.resolve("a")));
    }
  }

  private static Storage through(BreakingProxy proxy) {
    S3Settings direct = STORAGE.s3Settings();
    return new Storage(
        new S3Settings(proxy.endpoint(), direct.region(), direct.credentials()),
        BucketAccess.USUAL);
  }
}
