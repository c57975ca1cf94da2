package dev.reelhouse.storage;

import static java.net.URLEncoder.encode;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Comparators;
import com.google.common.io.ByteSource;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.auth.credentials.AwsCredentials;
import software.amazon.awssdk.auth.credentials.StaticCredentialsProvider;
import software.amazon.awssdk.awscore.AwsRequestOverrideConfiguration;
import software.amazon.awssdk.awscore.presigner.PresignedRequest;
import software.amazon.awssdk.awscore.retry.AwsRetryStrategy;
import software.amazon.awssdk.core.checksums.RequestChecksumCalculation;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.http.apache5.Apache5HttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.retries.api.BackoffStrategy;
import software.amazon.awssdk.retries.api.RetryStrategy;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.S3Configuration;
import software.amazon.awssdk.services.s3.model.GetObjectRequest;
import software.amazon.awssdk.services.s3.model.PutObjectRequest;
import software.amazon.awssdk.services.s3.model.S3Exception;
import software.amazon.awssdk.services.s3.model.S3Object;
import software.amazon.awssdk.services.s3.model.UploadPartRequest;
import software.amazon.awssdk.services.s3.presigner.S3Presigner;

/** Objects in S3. An object's identity is its version id if it has one, and else its ETag. */
final class S3Store implements ObjectStore, AutoCloseable {
  private static final int CONNECTIONS = 128;

  private final S3Settings settings;
  private final BucketAccess buckets;
  private final S3Client client;
  private final Map<String, Region> bucketRegions = new ConcurrentHashMap<>();
  private final Map<Region, S3Presigner> presigners = new ConcurrentHashMap<>();

  S3Store(S3Settings settings, BucketAccess buckets) {
    this.settings = settings;
    this.buckets = buckets;
    client =
        S3Client.builder()
            .endpointOverride(settings.endpoint())
            .forcePathStyle(settings.endpoint() != null)
            .crossRegionAccessEnabled(settings.endpoint() == null)
            .region(settings.region())
            .credentialsProvider(settings.credentials())
            .authSchemeProvider(buckets.signing())
            .overrideConfiguration(
                it -> it.retryStrategy(retries()).addExecutionInterceptor(buckets.payment()))
            // Many servers that imitate S3 refuse trailing checksums.
            .requestChecksumCalculation(RequestChecksumCalculation.WHEN_REQUIRED)
            .responseChecksumValidation(ResponseChecksumValidation.WHEN_REQUIRED)
            .httpClientBuilder(
                Apache5HttpClient.builder()
                    .maxConnections(CONNECTIONS)
                    .connectionTimeout(Duration.ofSeconds(5))
                    .connectionAcquisitionTimeout(Duration.ofSeconds(60))
                    .socketTimeout(Duration.ofSeconds(30)))
            .build();
  }

  /**
   * Registration reads many files at once, and S3 answers SlowDown until it has scaled, which takes
   * longer than the default three attempts. Overlapping conditional writes get 409, to be retried.
   */
  private static RetryStrategy retries() {
    return AwsRetryStrategy.standardRetryStrategy().toBuilder()
        .maxAttempts(10)
        .circuitBreakerEnabled(false)
        .backoffStrategy(
            BackoffStrategy.exponentialDelay(Duration.ofMillis(25), Duration.ofMillis(250)))
        .throttlingBackoffStrategy(
            BackoffStrategy.exponentialDelay(Duration.ofMillis(100), Duration.ofSeconds(3)))
        .retryOnException(failure -> errorCode(failure).equals("ConditionalRequestConflict"))
        .build();
  }

  S3Settings settings() {
    return settings;
  }

  @Override
  public StoredObject stat(Location location) {
    Location.S3 at = object(location);
    try {
      var head = client.headObject(request -> request.bucket(at.bucket()).key(at.key()));
      return describe(at, head.contentLength(), head.eTag(), head.versionId());
    } catch (SdkException e) {
      throw status(e) == 404 ? Failures.missing(at) : failed("read", at, e);
    }
  }

  @Override
  public Tail readTail(Location location, int length) {
    return S3Reads.tail(client, object(location), length)
        .orElseGet(() -> new Tail(stat(location), ByteBuffer.allocate(0).order(LITTLE_ENDIAN)));
  }

  @Override
  public void read(StoredObject object, List<ByteRange> ranges, ByteBuffer target) {
    S3Reads.read(client, object, ranges, target);
  }

  @Override
  public void list(Location prefix, Consumer<StoredObject> visitor) {
    listWithTimes(prefix, (object, _) -> visitor.accept(object));
  }

  void listWithTimes(Location prefix, BiConsumer<StoredObject, Instant> visitor) {
    Location.S3 at = (Location.S3) prefix;
    try {
      // URL encoding lets keys through that XML cannot hold. The client decodes them.
      var pages =
          client.listObjectsV2Paginator(
              request -> request.bucket(at.bucket()).prefix(at.folderKey()).encodingType("url"));
      for (S3Object item : pages.contents()) {
        if (!item.key().endsWith("/")) {
          visitor.accept(
              describe(new Location.S3(at.bucket(), item.key()), item.size(), item.eTag(), null),
              item.lastModified());
        }
      }
    } catch (SdkException | UncheckedIOException e) {
      // The client throws the latter when a page breaks off.
      throw status(e) == 404
          ? ReelhouseException.notFound("No such bucket: " + prefix)
          : failed("list", at, e);
    }
  }

  @Override
  public StoredObject put(Location location, Path staged) {
    return S3Uploads.put(client, object(location), staged);
  }

  @Override
  public void delete(Location location) {
    Location.S3 at = object(location);
    try {
      client.deleteObject(request -> request.bucket(at.bucket()).key(at.key()));
    } catch (SdkException e) {
      throw failed("delete", at, e);
    }
  }

  boolean purgeDeleted(Location.S3 folder, Function<List<Location>, Set<Location>> spared) {
    return S3Versions.purgeDeleted(client, folder, spared);
  }

  DirectUrl directUrl(StoredObject object, Duration lifetime, boolean signed) {
    Location.S3 at = object(object.location());
    try {
      Region region = regionOf(at.bucket());
      if (!signed || buckets.anonymous().contains(at.bucket())) {
        String url =
            client
                .utilities()
                .getUrl(request -> request.bucket(at.bucket()).key(at.key()).region(region))
                .toString();
        String version = object.versionId();
        return new DirectUrl(
            URI.create(version == null ? url : url + "?versionId=" + encode(version, UTF_8)),
            lifetime);
      }
      // A URL ends with the credentials that signed it, whatever time it states.
      AwsCredentials credentials = settings.credentials().resolveCredentials();
      Duration valid =
          credentials
              .expirationTime()
              .map(end -> Comparators.min(lifetime, Duration.between(Instant.now(), end)))
              .orElse(lifetime);
      var overrides =
          AwsRequestOverrideConfiguration.builder()
              .credentialsProvider(StaticCredentialsProvider.create(credentials));
      if (buckets.requesterPays().contains(at.bucket())) {
        // In the query, as clients send no header that they are not told of.
        overrides.putRawQueryParameter(BucketAccess.PAYER, BucketAccess.REQUESTER);
      }
      GetObjectRequest get =
          request(at)
              .versionId(object.versionId())
              .overrideConfiguration(overrides.build())
              .build();
      URI url =
          presigners
              .computeIfAbsent(region, this::presigner)
              .presignGetObject(
                  request -> request.getObjectRequest(get).signatureDuration(lifetime))
              .httpRequest()
              .getUri();
      return new DirectUrl(url, valid);
    } catch (SdkException e) {
      throw failed("make a direct URL for", at, e);
    }
  }

  boolean honoursConditionalWrites(Location.S3 unused) {
    try {
      for (int i = 0; i < 2; i++) {
        client.putObject(
            put ->
                put.bucket(unused.bucket())
                    .key(unused.key())
                    .ifNoneMatch("*")
                    .contentMD5(S3Uploads.md5(ByteSource.empty())),
            RequestBody.empty());
      }
    } catch (SdkException e) {
      if (status(e) != 412) {
        throw failed("write", unused, e);
      }
      delete(unused);
      return true;
    }
    delete(unused);
    return false;
  }

  MultipartUploads multipart() {
    return new S3Multipart(client);
  }

  SignedPut signPut(Location.S3 at, long size, Duration lifetime) {
    var put =
        PutObjectRequest.builder()
            .bucket(at.bucket())
            .key(at.key())
            .contentLength(size)
            .ifNoneMatch("*")
            .build();
    return sign(
        at,
        signer ->
            signer.presignPutObject(r -> r.putObjectRequest(put).signatureDuration(lifetime)));
  }

  SignedPut signPart(
      MultipartUploads.Upload upload, int number, @Nullable Long size, Duration lifetime) {
    Location.S3 at = object(upload.target());
    var part =
        UploadPartRequest.builder()
            .bucket(at.bucket())
            .key(at.key())
            .uploadId(upload.id())
            .partNumber(number)
            .contentLength(size)
            .build();
    return sign(
        at,
        signer ->
            signer.presignUploadPart(r -> r.uploadPartRequest(part).signatureDuration(lifetime)));
  }

  private SignedPut sign(Location.S3 at, Function<S3Presigner, PresignedRequest> presign) {
    try {
      PresignedRequest signed =
          presign.apply(presigners.computeIfAbsent(regionOf(at.bucket()), this::presigner));
      Map<String, String> headers = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
      signed.signedHeaders().forEach((name, values) -> headers.put(name, String.join(",", values)));
      // An HTTP client sets these itself, and a browser allows nothing else.
      headers.remove("host");
      headers.remove("content-length");
      return new SignedPut(signed.httpRequest().getUri(), headers);
    } catch (SdkException e) {
      throw failed("sign an upload to", at, e);
    }
  }

  /** The client finds a bucket's region by itself, but a URL has to name it. */
  Region regionOf(String bucket) {
    return settings.endpoint() != null
        ? settings.region()
        : bucketRegions.computeIfAbsent(bucket, this::askRegion);
  }

  private Region askRegion(String bucket) {
    try {
      return Region.of(client.headBucket(request -> request.bucket(bucket)).bucketRegion());
    } catch (S3Exception e) {
      // S3 names the region even to a caller who may not list the bucket.
      return e.awsErrorDetails()
          .sdkHttpResponse()
          .firstMatchingHeader("x-amz-bucket-region")
          .map(Region::of)
          .orElseThrow(() -> e);
    }
  }

  private S3Presigner presigner(Region region) {
    return S3Presigner.builder()
        .endpointOverride(settings.endpoint())
        .serviceConfiguration(
            S3Configuration.builder().pathStyleAccessEnabled(settings.endpoint() != null).build())
        .region(region)
        .credentialsProvider(settings.credentials())
        .build();
  }

  @Override
  public void close() {
    presigners.values().forEach(S3Presigner::close);
    client.close();
  }

  /** Without a key, a request would address the bucket itself. */
  private static Location.S3 object(Location location) {
    Location.S3 at = (Location.S3) location;
    if (at.key().isEmpty() || at.key().endsWith("/")) {
      throw Failures.missing(at);
    }
    return at;
  }

  static GetObjectRequest.Builder request(Location.S3 at) {
    return GetObjectRequest.builder().bucket(at.bucket()).key(at.key());
  }

  /** The version "null" is one that a later write replaces, so it pins nothing. */
  static StoredObject describe(
      Location location, long size, @Nullable String etag, @Nullable String versionId) {
    return new StoredObject(
        location,
        size,
        Objects.requireNonNullElse(etag, ""),
        "null".equals(versionId) ? null : versionId);
  }

  /** The HTTP status of a failure, or 0 if there was no answer. */
  static int status(Exception e) {
    return e instanceof S3Exception answer ? answer.statusCode() : 0;
  }

  private static String errorCode(Throwable failure) {
    return failure instanceof S3Exception answer && answer.awsErrorDetails() != null
        ? Objects.toString(answer.awsErrorDetails().errorCode(), "")
        : "";
  }

  static ReelhouseException failed(String verb, Location location, Exception e) {
    if (errorCode(e).equals("InvalidObjectState")) {
      return new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          "The object is archived; restore it in S3 first: " + location,
          e);
    }
    String why =
        status(e) == 0
            ? String.valueOf(e.getMessage())
            : ("S3 answered " + status(e) + " " + errorCode(e)).strip();
    if (status(e) == 403) {
      why +=
          "; check the AWS credentials, or list a requester-pays bucket in REELHOUSE_REQUESTER_PAYS_BUCKETS";
      return Failures.failed(verb, location, why, new AccessDenied(e));
    }
    if (why.startsWith("Unable to load credentials")) {
      // The chain's message ends with each provider's reason, such as an expired session.
      why =
          "there are no AWS credentials; set AWS_PROFILE or the AWS access key variables, or list a"
              + " public bucket in REELHOUSE_PUBLIC_BUCKETS. The reasons: "
              + why.substring(why.indexOf(") : [") + 1).strip();
    }
    return Failures.failed(verb, location, why, e);
  }
}
