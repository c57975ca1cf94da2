package dev.reelhouse.storage;

import com.google.common.hash.Hashing;
import com.google.common.io.ByteSource;
import com.google.common.io.Closer;
import com.google.common.io.MoreFiles;
import dev.reelhouse.common.Workers;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.core.sync.RequestBody;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.CompletedPart;
import software.amazon.awssdk.utils.FunctionalUtils;

/** Conditional PUTs, in parts when the file is large. */
final class S3Uploads {
  static final long PART_BYTES = 32 << 20;

  private static final int MAX_PARTS = 10_000;
  private static final int PARALLEL_PARTS = 4;

  private S3Uploads() {}

  static StoredObject put(S3Client client, Location.S3 at, Path staged) {
    Map<String, String> mark = Map.of(S3Multipart.MARK, UUID.randomUUID().toString());
    try {
      try {
        long size = Files.size(staged);
        if (size > PART_BYTES) {
          return putInParts(client, at, MoreFiles.asByteSource(staged), size, mark);
        }
        var stored =
            client.putObject(
                put ->
                    put.bucket(at.bucket())
                        .key(at.key())
                        .metadata(mark)
                        .ifNoneMatch("*")
                        .contentMD5(md5(MoreFiles.asByteSource(staged))),
                staged);
        return S3Store.describe(at, size, stored.eTag(), stored.versionId());
      } finally {
        Files.deleteIfExists(staged);
      }
    } catch (IOException | UncheckedIOException | SdkException e) {
      int status = S3Store.status(e);
      // When a reply is lost the client tries again, and meets its own object or its ended upload.
      Optional<StoredObject> own =
          status == 412 || status == 409 || status == 404
              ? find(client, at, mark)
              : Optional.empty();
      return own.orElseThrow(
          () -> status == 412 ? Failures.exists(at) : S3Store.failed("write", at, e));
    }
  }

  /** S3 checks a body against this, and a bucket with Object Lock takes no body without it. */
  @SuppressWarnings("deprecation") // S3 asks for MD5, and not for security.
  static String md5(ByteSource bytes) {
    try {
      return Base64.getEncoder().encodeToString(bytes.hash(Hashing.md5()).asBytes());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static Optional<StoredObject> find(
      S3Client client, Location.S3 at, Map<String, String> mark) {
    try {
      var head = client.headObject(request -> request.bucket(at.bucket()).key(at.key()));
      return Objects.equals(head.metadata().get(S3Multipart.MARK), mark.get(S3Multipart.MARK))
          ? Optional.of(S3Store.describe(at, head.contentLength(), head.eTag(), head.versionId()))
          : Optional.empty();
    } catch (SdkException e) {
      if (S3Store.status(e) == 404) {
        return Optional.empty();
      }
      throw S3Store.failed("write", at, e);
    }
  }

  private static StoredObject putInParts(
      S3Client client, Location.S3 at, ByteSource file, long size, Map<String, String> mark) {
    long partBytes = Math.max(PART_BYTES, Math.ceilDiv(size, MAX_PARTS));
    CompletedPart[] parts = new CompletedPart[(int) Math.ceilDiv(size, partBytes)];
    String upload =
        client
            .createMultipartUpload(put -> put.bucket(at.bucket()).key(at.key()).metadata(mark))
            .uploadId();
    try {
      Workers.forEach(
          IntStream.range(0, parts.length).boxed().toList(),
          PARALLEL_PARTS,
          i -> parts[i] = putPart(client, at, upload, i + 1, file.slice(i * partBytes, partBytes)));
      var stored =
          client.completeMultipartUpload(
              request ->
                  request
                      .bucket(at.bucket())
                      .key(at.key())
                      .uploadId(upload)
                      .ifNoneMatch("*")
                      .multipartUpload(all -> all.parts(parts)));
      return S3Store.describe(at, size, stored.eTag(), stored.versionId());
    } catch (RuntimeException e) {
      try {
        client.abortMultipartUpload(
            request -> request.bucket(at.bucket()).key(at.key()).uploadId(upload));
      } catch (SdkException second) {
        e.addSuppressed(second);
      }
      throw e;
    }
  }

  private static CompletedPart putPart(
      S3Client client, Location.S3 at, String upload, int number, ByteSource bytes) {
    try (Closer streams = Closer.create()) {
      Supplier<InputStream> open =
          FunctionalUtils.safeSupplier(() -> streams.register(bytes.openStream()));
      var stored =
          client.uploadPart(
              request ->
                  request
                      .bucket(at.bucket())
                      .key(at.key())
                      .uploadId(upload)
                      .partNumber(number)
                      .contentMD5(md5(bytes)),
              RequestBody.fromContentProvider(open::get, bytes.size(), "application/octet-stream"));
      return CompletedPart.builder().partNumber(number).eTag(stored.eTag()).build();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
