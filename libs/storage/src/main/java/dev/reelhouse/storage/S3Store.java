package dev.reelhouse.storage;

import static java.net.URLEncoder.encode;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ReelhouseException;
import java.net.URI;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import software.amazon.awssdk.awscore.presigner.PresignedRequest;
import software.amazon.awssdk.core.checksums.RequestChecksumCalculation;
import software.amazon.awssdk.core.checksums.ResponseChecksumValidation;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.http.apache5.Apache5HttpClient;
import software.amazon.awssdk.regions.Region;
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
  private final S3Client client;
  private final Map<String, Region> bucketRegions = new ConcurrentHashMap<>();
  private final Map<Region, S3Presigner> presigners = new ConcurrentHashMap<>();

  S3Store(S3Settings settings) {
    this.settings = settings;
    client =
        S3Client.builder()
            .endpointOverride(settings.endpoint())
            .forcePathStyle(settings.endpoint() != null)
            .crossRegionAccessEnabled(settings.endpoint() == null)
            .region(settings.region())
            .credentialsProvider(settings.credentials())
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
    Location.S3 at = (Location.S3) prefix;
    try {
      // URL encoding lets keys through that XML cannot hold. The client decodes them.
      var pages =
          client.listObjectsV2Paginator(
              request -> request.bucket(at.bucket()).prefix(at.folderKey()).encodingType("url"));
      for (S3Object item : pages.contents()) {
        if (!item.key().endsWith("/")) {
          visitor.accept(
              describe(new Location.S3(at.bucket(), item.key()), item.size(), item.eTag(), null));
        }
      }
    } catch (SdkException e) {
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

  URI directUrl(StoredObject object, Duration lifetime, boolean signed) {
    Location.S3 at = object(object.location());
    try {
      Region region = regionOf(at.bucket());
      if (!signed) {
        String url =
            client
                .utilities()
                .getUrl(request -> request.bucket(at.bucket()).key(at.key()).region(region))
                .toString();
        String version = object.versionId();
        return URI.create(version == null ? url : url + "?versionId=" + encode(version, UTF_8));
      }
      GetObjectRequest get = request(at).versionId(object.versionId()).build();
      return presigners
          .computeIfAbsent(region, this::presigner)
          .presignGetObject(request -> request.getObjectRequest(get).signatureDuration(lifetime))
          .httpRequest()
          .getUri();
    } catch (SdkException e) {
      throw failed("make a direct URL for", at, e);
    }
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

  static ReelhouseException failed(String verb, Location location, Exception e) {
    String why = String.valueOf(e.getMessage());
    if (e instanceof S3Exception answer) {
      String code = answer.awsErrorDetails() == null ? null : answer.awsErrorDetails().errorCode();
      why = "S3 answered " + answer.statusCode() + (code == null ? "" : " " + code);
      why += answer.statusCode() == 403 ? "; check the AWS credentials" : "";
    } else if (why.startsWith("Unable to load credentials")) {
      why = "there are no AWS credentials; set AWS_PROFILE or the AWS access key variables";
    }
    return Failures.failed(verb, location, why, e);
  }
}
