package dev.reelhouse.storage;

import com.google.common.io.MoreFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.stream.IntStream;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.CompletedPart;

/** S3's own multipart uploads. The mark is metadata of the object. */
final class S3Multipart implements MultipartUploads {
  static final String MARK = "reelhouse-upload";

  private final S3Client client;

  S3Multipart(S3Client client) {
    this.client = client;
  }

  @Override
  public Upload begin(Location target) {
    Location.S3 at = (Location.S3) target;
    String mark = UUID.randomUUID().toString();
    try {
      var begun =
          client.createMultipartUpload(
              request -> request.bucket(at.bucket()).key(at.key()).metadata(Map.of(MARK, mark)));
      return new Upload(target, begun.uploadId(), mark);
    } catch (SdkException e) {
      throw S3Store.failed("write", at, e);
    }
  }

  @Override
  public String putPart(Upload upload, int number, Path staged) {
    Location.S3 at = (Location.S3) upload.target();
    try {
      try {
        return client
            .uploadPart(
                request ->
                    request
                        .bucket(at.bucket())
                        .key(at.key())
                        .uploadId(upload.id())
                        .partNumber(number)
                        .contentMD5(S3Uploads.md5(MoreFiles.asByteSource(staged))),
                staged)
            .eTag();
      } finally {
        Files.deleteIfExists(staged);
      }
    } catch (IOException | SdkException e) {
      throw S3Store.status(e) == 404 ? Failures.uploadOver(at) : S3Store.failed("write", at, e);
    }
  }

  /** A part that is sent again after this gets another ETag, and so fails the completion. */
  @Override
  public long size(Upload upload, List<String> receipts) {
    Location.S3 at = (Location.S3) upload.target();
    // SeaweedFS lists each copy of a part that was sent twice, and no part once the upload is over.
    Map<Integer, Long> sizes = new HashMap<>();
    boolean over = true;
    try {
      for (var part :
          client
              .listPartsPaginator(
                  request -> request.bucket(at.bucket()).key(at.key()).uploadId(upload.id()))
              .parts()) {
        over = false;
        if (part.partNumber() <= receipts.size()
            && unquoted(part.eTag()).equals(unquoted(receipts.get(part.partNumber() - 1)))) {
          sizes.put(part.partNumber(), part.size());
        }
      }
    } catch (SdkException e) {
      throw S3Store.status(e) == 404
          ? Failures.uploadOver(at)
          : S3Store.failed("list the parts of", at, e);
    }
    if (sizes.size() != receipts.size()) {
      throw over ? Failures.uploadOver(at) : Failures.badParts(at);
    }
    return sizes.values().stream().mapToLong(size -> size).sum();
  }

  private static String unquoted(String etag) {
    return etag.replace("\"", "");
  }

  @Override
  public void complete(Upload upload, List<String> receipts) {
    Location.S3 at = (Location.S3) upload.target();
    List<CompletedPart> parts =
        IntStream.range(0, receipts.size())
            .mapToObj(i -> CompletedPart.builder().partNumber(i + 1).eTag(receipts.get(i)).build())
            .toList();
    try {
      client.completeMultipartUpload(
          request ->
              request
                  .bucket(at.bucket())
                  .key(at.key())
                  .uploadId(upload.id())
                  .ifNoneMatch("*")
                  .multipartUpload(all -> all.parts(parts)));
    } catch (SdkException e) {
      if (!isComplete(upload)) {
        throw switch (S3Store.status(e)) {
          case 400 -> Failures.badParts(at);
          case 404 -> Failures.uploadOver(at);
          case 412 -> Failures.exists(at);
          default -> S3Store.failed("write", at, e);
        };
      }
    }
  }

  @Override
  public boolean isComplete(Upload upload) {
    Location.S3 at = (Location.S3) upload.target();
    try {
      var head = client.headObject(request -> request.bucket(at.bucket()).key(at.key()));
      return upload.mark().equals(head.metadata().get(MARK));
    } catch (SdkException e) {
      if (S3Store.status(e) == 404) {
        return false;
      }
      throw S3Store.failed("read", at, e);
    }
  }

  @Override
  public void abort(Upload upload) {
    Location.S3 at = (Location.S3) upload.target();
    try {
      client.abortMultipartUpload(
          request -> request.bucket(at.bucket()).key(at.key()).uploadId(upload.id()));
    } catch (SdkException e) {
      if (S3Store.status(e) != 404) {
        throw S3Store.failed("abort the upload of", at, e);
      }
    }
  }
}
