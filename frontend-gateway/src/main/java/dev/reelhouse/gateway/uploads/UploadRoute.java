package dev.reelhouse.gateway.uploads;

import com.linecorp.armeria.common.HttpData;
import com.linecorp.armeria.common.HttpHeaderNames;
import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.HttpRequest;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.common.HttpStatus;
import com.linecorp.armeria.common.RequestHeaders;
import com.linecorp.armeria.common.ResponseHeaders;
import com.linecorp.armeria.common.util.Exceptions;
import com.linecorp.armeria.server.ServiceRequestContext;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Permissions;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.ErrorResponses;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Requests;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.Scope;
import dev.reelhouse.service.StorageSettings;
import dev.reelhouse.storage.Leftovers;
import dev.reelhouse.storage.MultipartUploads;
import dev.reelhouse.storage.ObjectStore;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Duration;
import java.util.HexFormat;
import java.util.Optional;
import java.util.UUID;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** The PUT that redeems a ticket. Its body goes to a local file, and from there to storage. */
@Component
final class UploadRoute implements PublicProtocol {
  static final String PATH = "/upload";

  /** A header, unlike a URL, stays out of proxies' logs. */
  static final String TICKET_HEADER = "x-reelhouse-grant";

  /** Optional: the CRC-32 of the body, as eight hex digits. */
  private static final String CHECKSUM_HEADER = "x-reelhouse-crc32";

  private final UploadArea area;
  private final Tickets tickets;
  private final ObjectStore store;
  private final AuditLog audit;
  private final Clock clock;
  private final Path staging;

  UploadRoute(
      UploadArea area,
      Tickets tickets,
      ObjectStore store,
      AuditLog audit,
      Clock clock,
      StorageSettings settings)
      throws IOException {
    this.area = area;
    this.tickets = tickets;
    this.store = store;
    this.audit = audit;
    this.clock = clock;
    staging = Files.createDirectories(settings.cacheDir().resolve("uploads"));
    // The cache folder is this process's alone, so these were arriving when the last one died.
    Leftovers.delete(staging, Duration.ZERO);
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.http(HttpMethod.PUT, PATH, Rule.ANYONE, area.maxSingleRequestBytes(), this::receive);
  }

  /** A PUT that may not replace its target fails a precondition, as it does in S3. */
  @Override
  public HttpResponse errorResponse(RequestHeaders request, StatusRuntimeException error) {
    Status status = error.getStatus();
    return ErrorResponses.of(
        request,
        status.getCode() == Status.Code.ALREADY_EXISTS
            ? Status.FAILED_PRECONDITION
                .withDescription(status.getDescription())
                .asRuntimeException()
            : error);
  }

  private HttpResponse receive(ServiceRequestContext context, HttpRequest request) {
    Ticket ticket = tickets.verify(request.headers().get(TICKET_HEADER, ""));
    Caller caller =
        new Caller(ticket.user(), Caller.in(Requests.context(context)).traceId(), Scope.NONE);
    Requests.audit(context, audit, caller).note("url", ticket.target());
    ticket.checkNotExpired(clock);
    if (ticket.upload() != null && ticket.part() == 0) {
      throw Permissions.denied("A multipart session takes its parts through their own grants");
    }
    if (ticket.size() != null) {
      // To Armeria, 0 means no limit.
      context.setMaxRequestLength(Math.max(ticket.size(), 1));
    }
    Path staged = staging.resolve(UUID.randomUUID().toString());
    String expected = request.headers().get(CHECKSUM_HEADER);
    CRC32 crc = new CRC32();
    return HttpResponse.of(
        request
            .filter(HttpData.class::isInstance)
            .peek(data -> update(crc, expected == null ? HttpData.empty() : data), HttpData.class)
            .writeTo(HttpData.class::cast, staged)
            .thenRun(() -> checkChecksum(expected, crc))
            .handle((_, failure) -> Optional.ofNullable(failure).map(Exceptions::peel))
            .thenCompose(
                failure ->
                    Requests.onWorker(
                        context, () -> publish(ticket, staged, failure.orElse(null)))));
  }

  private static void update(CRC32 crc, HttpData data) {
    crc.update(data.byteBuf().nioBuffer());
  }

  /** The code is S3's for the same failure. */
  private static void checkChecksum(@Nullable String expected, CRC32 actual) {
    String digits = HexFormat.of().toHexDigits((int) actual.getValue());
    if (expected != null && !digits.equalsIgnoreCase(expected)) {
      throw ReelhouseException.invalid(
          "BadDigest: the body's CRC-32 is %s, which is not what %s says"
              .formatted(digits, CHECKSUM_HEADER));
    }
  }

  private HttpResponse publish(Ticket ticket, Path staged, @Nullable Throwable failure) {
    try {
      try {
        if (failure instanceof IOException disk) {
          throw disk;
        } else if (failure instanceof ReelhouseException mismatch) {
          throw mismatch;
        } else if (failure != null) {
          return HttpResponse.ofFailure(failure);
        }
        return HttpResponse.of(
            ResponseHeaders.of(HttpStatus.OK, HttpHeaderNames.ETAG, store(ticket, staged)));
      } finally {
        Files.deleteIfExists(staged);
      }
    } catch (IOException e) {
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE, "Cannot write " + ticket.target() + ": " + e.getMessage(), e);
    }
  }

  private String store(Ticket ticket, Path staged) throws IOException {
    MultipartUploads.Upload upload = ticket.upload();
    if (upload != null) {
      return area.multipart().putPart(upload, ticket.part(), staged);
    }
    ticket.checkSize(Files.size(staged));
    return store.put(ticket.target(), staged).etag();
  }
}
