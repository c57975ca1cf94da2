package dev.reelhouse.gateway.uploads;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.proto.cloud.AbortMultipartUploadRequest;
import dev.reelhouse.proto.cloud.AccessGrant;
import dev.reelhouse.proto.cloud.CompleteMultipartUploadRequest;
import dev.reelhouse.proto.cloud.GetMultipartUploadPartGrantsRequest;
import dev.reelhouse.proto.cloud.GetMultipartUploadPartGrantsResponse;
import dev.reelhouse.proto.cloud.GetStorageLocationsResponse;
import dev.reelhouse.proto.cloud.GetWriteAccessGrantRequest;
import dev.reelhouse.proto.cloud.GetWriteAccessGrantResponse;
import dev.reelhouse.proto.cloud.HttpHeader;
import dev.reelhouse.proto.cloud.HttpRequest;
import dev.reelhouse.proto.cloud.MultipartSession;
import dev.reelhouse.proto.cloud.StorageLocation;
import dev.reelhouse.proto.cloud.UploadMethod;
import dev.reelhouse.proto.cloud.UploadedPart;
import dev.reelhouse.proto.cloud.UrlSigning;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Protos;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.MultipartUploads;
import dev.reelhouse.storage.SignedPut;
import dev.reelhouse.storage.Storage;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Hands out the requests by which a client uploads. They go to the gateway, or with direct URLs
 * straight to the bucket.
 */
@Component
public final class UploadGrants {
  private static final Duration REQUEST_LIFETIME = Duration.ofHours(1);
  static final Duration SESSION_LIFETIME = Duration.ofDays(1);
  private static final long MIN_PART_BYTES = 16 << 20;
  private static final int MAX_PARTS = 10_000;
  private static final int FIRST_PARTS = 16;
  private static final int MAX_PARTS_PER_CALL = 1000;

  private final UploadArea area;
  private final Tickets tickets;
  private final Storage storage;
  private final Clock clock;
  private final boolean direct;

  UploadGrants(
      UploadArea area, Tickets tickets, Storage storage, Clock clock, StorageSettings settings) {
    this.area = area;
    this.tickets = tickets;
    this.storage = storage;
    this.clock = clock;
    this.direct = settings.directUrls() && !settings.root().isLocal();
  }

  public GetStorageLocationsResponse locations() {
    StorageLocation.Builder location = StorageLocation.newBuilder().setAlias(UploadArea.ALIAS);
    switch (area.folder()) {
      case Location.File(Path path) -> location.setRegion("local").setBucketName(path.toString());
      case Location.S3(String bucket, String key) ->
          location
              .setRegion(storage.s3Settings().region().id())
              .setBucketName(bucket)
              .setPrefix(key);
    }
    return GetStorageLocationsResponse.newBuilder()
        .addStorageLocations(location)
        .setDefaultAlias(UploadArea.ALIAS)
        .setFileDefaultAlias(UploadArea.ALIAS)
        .setTableDefaultAlias(UploadArea.ALIAS)
        .build();
  }

  public GetWriteAccessGrantResponse grant(GetWriteAccessGrantRequest request) {
    UploadArea.checkAlias(request.getStorageLocation());
    if (request.getSigning() != UrlSigning.URL_SIGNING_UNSPECIFIED
        && request.getSigning() != UrlSigning.URL_SIGNING_SIGNED) {
      throw new ReelhouseException(ErrorCode.UNSUPPORTED, "This server signs every upload");
    }
    Location target = area.target(request.getKey());
    AuditLog.note("url", target);
    if (Long.compareUnsigned(request.getSizeBytes(), area.maxBytes()) > 0) {
      throw tooLarge();
    }
    Long size = request.hasSizeBytes() ? request.getSizeBytes() : null;
    boolean multipart = useMultipart(request, target);
    if (!multipart && size != null && size > area.maxSingleRequestBytes()) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "One request may upload at most %d bytes. Send a larger file in parts"
              .formatted(area.maxSingleRequestBytes()));
    }
    Instant expires = clock.instant().plus(multipart ? SESSION_LIFETIME : REQUEST_LIFETIME);
    AccessGrant.Builder grant =
        multipart ? session(target, size, expires) : singleRequest(target, size, expires);
    return GetWriteAccessGrantResponse.newBuilder()
        .setStorageUrl(target.toString())
        .setStorageLocation(UploadArea.ALIAS)
        .setGrant(grant.setSigning(UrlSigning.URL_SIGNING_SIGNED))
        .build();
  }

  /** The one request for a file that is no larger than a part. */
  Optional<HttpRequest> requestIfSmall(Location target, long size) {
    return Long.compareUnsigned(size, Math.min(MIN_PART_BYTES, area.maxBytes())) > 0
        ? Optional.empty()
        : Optional.of(
            singleRequest(target, size, clock.instant().plus(REQUEST_LIFETIME)).getHttpRequest());
  }

  public GetMultipartUploadPartGrantsResponse partGrants(
      GetMultipartUploadPartGrantsRequest request) {
    Ticket session = session(request.getUploadToken());
    session.checkNotExpired(clock);
    List<Integer> numbers = request.getPartNumbersList();
    int most = maxParts(session);
    if (numbers.isEmpty()
        || numbers.size() > MAX_PARTS_PER_CALL
        || Set.copyOf(numbers).size() < numbers.size()
        || numbers.stream().anyMatch(number -> number < 1 || number > most)) {
      throw ReelhouseException.invalid(
          "part_numbers must be 1 to %d distinct numbers from 1 to %d"
              .formatted(MAX_PARTS_PER_CALL, most));
    }
    return GetMultipartUploadPartGrantsResponse.newBuilder()
        .addAllRequests(numbers.stream().map(number -> partRequest(session, number)).toList())
        .build();
  }

  public void complete(CompleteMultipartUploadRequest request) {
    Ticket session = session(request.getUploadToken());
    List<UploadedPart> parts = request.getPartsList();
    int most = maxParts(session);
    if (parts.isEmpty()
        || (session.size() == null ? parts.size() > most : parts.size() != most)
        || IntStream.range(0, parts.size()).anyMatch(i -> parts.get(i).getPartNumber() != i + 1)) {
      throw ReelhouseException.invalid("parts must list every part, in order from 1");
    }
    MultipartUploads.Upload upload = requireNonNull(session.upload());
    if (!area.multipart().isComplete(upload)) {
      session.checkNotExpired(clock);
      List<String> receipts = parts.stream().map(UploadedPart::getEtag).toList();
      checkSize(session, upload, receipts);
      area.multipart().complete(upload, receipts);
    }
  }

  private void checkSize(Ticket session, MultipartUploads.Upload upload, List<String> receipts) {
    long size;
    try {
      size = area.multipart().size(upload, receipts);
    } catch (ReelhouseException e) {
      // A repeat of this call may just have joined the parts.
      if (area.multipart().isComplete(upload)) {
        return;
      }
      throw e;
    }
    if (size > area.maxBytes()) {
      area.multipart().abort(upload);
      throw tooLarge();
    }
    session.checkSize(size);
  }

  private ReelhouseException tooLarge() {
    return new ReelhouseException(
        ErrorCode.LIMIT_EXCEEDED, "An upload may have at most " + area.maxBytes() + " bytes");
  }

  public void abort(AbortMultipartUploadRequest request) {
    area.multipart().abort(requireNonNull(session(request.getUploadToken()).upload()));
  }

  /** On a disk, parts only cost a second copy. In S3 they go side by side, and need no size. */
  private static boolean useMultipart(GetWriteAccessGrantRequest request, Location target) {
    List<UploadMethod> methods = request.getSupportedUploadMethodsList();
    boolean single =
        methods.isEmpty() || methods.contains(UploadMethod.UPLOAD_METHOD_SINGLE_REQUEST);
    boolean multipart = methods.contains(UploadMethod.UPLOAD_METHOD_MULTIPART);
    if (!single && !multipart) {
      throw new ReelhouseException(
          ErrorCode.FAILED_PRECONDITION,
          "supported_upload_methods names none that this server has");
    }
    boolean small = request.hasSizeBytes() && request.getSizeBytes() <= MIN_PART_BYTES;
    return multipart && !(single && (small || target.isLocal()));
  }

  private AccessGrant.Builder singleRequest(Location target, @Nullable Long size, Instant expires) {
    HttpRequest request =
        isDirect(size) && size != null && size <= SignedPut.MAX_BYTES
            ? toBucket(storage.signPut(target, size, REQUEST_LIFETIME))
            : toGateway(new Ticket(Caller.current().user(), target, expires, size, null, 0));
    return expiring(expires).setHttpRequest(request);
  }

  private AccessGrant.Builder session(Location target, @Nullable Long size, Instant expires) {
    Ticket session =
        new Ticket(
            Caller.current().user(), target, expires, size, area.multipart().begin(target), 0);
    MultipartSession.Builder reply =
        MultipartSession.newBuilder()
            .setUploadToken(ByteString.copyFromUtf8(tickets.sign(session)))
            .setPartSizeBytes(partBytes(session))
            .setMaxPartCount(maxParts(session));
    for (int number = 1; number <= Math.min(FIRST_PARTS, maxParts(session)); number++) {
      reply.addPartRequests(partRequest(session, number));
    }
    return expiring(expires).setMultipartSession(reply);
  }

  private Ticket session(ByteString token) {
    Ticket ticket = tickets.verify(token.toStringUtf8());
    if (ticket.upload() == null || ticket.part() != 0) {
      throw ReelhouseException.invalid("upload_token is not that of a multipart upload");
    }
    AuditLog.note("url", ticket.target());
    return ticket;
  }

  private HttpRequest partRequest(Ticket session, int number) {
    MultipartUploads.Upload upload = requireNonNull(session.upload());
    if (isDirect(session.size())) {
      Long size =
          session.size() == null
              ? null
              : Math.min(partBytes(session), session.size() - (number - 1) * partBytes(session));
      return toBucket(storage.signPart(upload, number, size, REQUEST_LIFETIME));
    }
    Instant expires = clock.instant().plus(REQUEST_LIFETIME);
    return toGateway(
        new Ticket(session.user(), session.target(), expires, partBytes(session), upload, number));
  }

  /** Rerun's clients send no Content-Length with an empty body, which a bucket then refuses. */
  private boolean isDirect(@Nullable Long size) {
    return direct && (size == null || size > 0);
  }

  private static long partBytes(Ticket session) {
    return Math.max(
        MIN_PART_BYTES, Math.ceilDiv(Objects.requireNonNullElse(session.size(), 0L), MAX_PARTS));
  }

  private int maxParts(Ticket session) {
    long size = Objects.requireNonNullElse(session.size(), area.maxBytes());
    return Math.clamp(Math.ceilDiv(size, partBytes(session)), 1, MAX_PARTS);
  }

  private HttpRequest toGateway(Ticket ticket) {
    return put(UploadRoute.PATH, Map.of(UploadRoute.TICKET_HEADER, tickets.sign(ticket)))
        .setSameOrigin(true)
        .build();
  }

  private static HttpRequest toBucket(SignedPut signed) {
    return put(signed.url().toString(), signed.headers()).build();
  }

  private static HttpRequest.Builder put(String url, Map<String, String> headers) {
    HttpRequest.Builder request = HttpRequest.newBuilder().setMethod("PUT").setUrl(url);
    headers.forEach(
        (name, value) -> request.addHeaders(HttpHeader.newBuilder().setName(name).setValue(value)));
    return request;
  }

  private static AccessGrant.Builder expiring(Instant expires) {
    return AccessGrant.newBuilder().setExpiresAt(Protos.timestamp(Nanos.of(expires)));
  }
}
