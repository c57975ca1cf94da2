package dev.reelhouse.cli.upload;

import com.google.common.collect.Lists;
import dev.failsafe.Failsafe;
import dev.failsafe.FailsafeExecutor;
import dev.failsafe.RetryPolicy;
import dev.failsafe.function.CheckedSupplier;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.AbortMultipartUploadRequest;
import dev.reelhouse.proto.cloud.AccessGrant;
import dev.reelhouse.proto.cloud.CompleteMultipartUploadRequest;
import dev.reelhouse.proto.cloud.GetMultipartUploadPartGrantsRequest;
import dev.reelhouse.proto.cloud.GetWriteAccessGrantRequest;
import dev.reelhouse.proto.cloud.HttpRequest;
import dev.reelhouse.proto.cloud.UploadMethod;
import dev.reelhouse.proto.uploads.PlanUploadsRequest;
import dev.reelhouse.proto.uploads.UploadPlan;
import dev.reelhouse.proto.uploads.UploadServiceGrpc;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** Puts content into the server's uploads. Any number of threads may use it. */
final class Uploader implements AutoCloseable {
  private static final int FILES_PER_PLAN = 1000;
  private static final int MAX_SESSIONS = 2;

  /** How the server refuses a session that has expired, was aborted or has lost a part. */
  private static final Set<Status.Code> SESSION_OVER =
      Set.of(Status.Code.PERMISSION_DENIED, Status.Code.NOT_FOUND, Status.Code.INVALID_ARGUMENT);

  /** A server that stops ends a write with {@code UNKNOWN}, and every call here may be repeated. */
  private static final Set<Status.Code> OUTAGE =
      Set.of(Status.Code.UNAVAILABLE, Status.Code.UNKNOWN);

  /** It tries for about a minute. */
  private static final FailsafeExecutor<Object> RETRIES =
      Failsafe.with(
          RetryPolicy.builder()
              .handleIf(
                  failure ->
                      failure instanceof StatusRuntimeException e
                          && OUTAGE.contains(e.getStatus().getCode()))
              .withBackoff(Duration.ofMillis(250), Duration.ofSeconds(10))
              .withMaxRetries(10)
              .build());

  private final Client client;
  private final GrantedPuts puts;
  private final int parallel;
  private final Semaphore transfers;
  private final Queue<byte[]> spareBuffers = new ConcurrentLinkedQueue<>();
  private final AtomicLong sentBytes = new AtomicLong();

  Uploader(Client client, int parallel) {
    this.client = client;
    this.parallel = parallel;
    puts = new GrantedPuts(client.url(), client.trusted(), parallel);
    transfers = new Semaphore(parallel);
  }

  /** Asks which of the contents the server has. The plans are in the same order. */
  List<UploadPlan> plan(List<? extends UploadContent> contents) {
    List<UploadPlan> plans = new ArrayList<>();
    for (List<? extends UploadContent> batch : Lists.partition(contents, FILES_PER_PLAN)) {
      PlanUploadsRequest.Builder request = PlanUploadsRequest.newBuilder();
      batch.forEach(each -> request.addFilesBuilder().setKey(each.key()).setSizeBytes(each.size()));
      plans.addAll(
          retrying(
                  () ->
                      UploadServiceGrpc.newBlockingStub(client.channel())
                          .planUploads(request.build()))
              .getPlansList());
    }
    return plans;
  }

  /** {@code progress} gets the bytes that have arrived, in this run or in an earlier one. */
  void send(UploadContent content, UploadPlan plan, LongConsumer progress) {
    try {
      if (plan.hasRequest()) {
        sendWhole(content, plan.getRequest());
        progress.accept(content.size());
      } else if (!plan.getPresent()) {
        sendInParts(content, client.url() + " " + plan.getStorageUrl(), progress);
      }
    } catch (StatusRuntimeException e) {
      // Another upload sent the same content, or only the reply to an earlier try was lost.
      if (e.getStatus().getCode() != Status.Code.ALREADY_EXISTS) {
        throw e;
      }
    }
  }

  long sentBytes() {
    return sentBytes.get();
  }

  @Override
  public void close() {
    puts.close();
  }

  private void sendWhole(UploadContent content, HttpRequest planned) {
    try {
      transfer(content, 0, content.size(), () -> planned);
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.PERMISSION_DENIED) {
        throw e;
      }
      // The planned grant has expired while other files were sent.
      transfer(
          content,
          0,
          content.size(),
          () -> grant(content, UploadMethod.UPLOAD_METHOD_SINGLE_REQUEST).getHttpRequest());
    }
  }

  private void sendInParts(UploadContent content, String target, LongConsumer progress) {
    Optional<SavedSession> saved = SavedSession.load(target);
    for (int attempt = 1; ; attempt++) {
      SavedSession session = saved.orElseGet(() -> begin(content, target));
      AtomicLong counted = new AtomicLong();
      try {
        finish(content, session, progress.andThen(counted::addAndGet));
        return;
      } catch (StatusRuntimeException e) {
        if (attempt == MAX_SESSIONS || !SESSION_OVER.contains(e.getStatus().getCode())) {
          throw e;
        }
        progress.accept(-counted.get());
        saved = Optional.empty();
      }
    }
  }

  private SavedSession begin(UploadContent content, String target) {
    AccessGrant grant = retrying(() -> grant(content, UploadMethod.UPLOAD_METHOD_MULTIPART));
    return SavedSession.begin(target, grant.getMultipartSession());
  }

  private void finish(UploadContent content, SavedSession session, LongConsumer progress) {
    int count = (int) Math.ceilDiv(content.size(), session.partBytes());
    Workers.forEach(
        IntStream.rangeClosed(1, count).boxed().toList(),
        parallel,
        number -> {
          long offset = (number - 1) * session.partBytes();
          long length = Math.min(session.partBytes(), content.size() - offset);
          if (!session.has(number)) {
            session.add(number, transfer(content, offset, length, () -> grant(session, number)));
          }
          progress.accept(length);
        });
    var request =
        CompleteMultipartUploadRequest.newBuilder()
            .setUploadToken(session.token())
            .addAllParts(session.parts());
    try {
      var _ = retrying(() -> client.cloud().completeMultipartUpload(request.build()));
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.ALREADY_EXISTS) {
        throw e;
      }
      var abort = AbortMultipartUploadRequest.newBuilder().setUploadToken(session.token());
      var _ = retrying(() -> client.cloud().abortMultipartUpload(abort.build()));
    }
    session.forget();
  }

  /** Sends one range, and returns its receipt. */
  private String transfer(
      UploadContent content, long offset, long length, Supplier<HttpRequest> grant) {
    transfers.acquireUninterruptibly();
    byte[] spare = spareBuffers.poll();
    byte[] buffer = spare != null && spare.length >= length ? spare : new byte[(int) length];
    try {
      ByteBuffer bytes = ByteBuffer.wrap(buffer, 0, (int) length);
      content.read(offset, bytes);
      String etag = retrying(() -> puts.put(grant.get(), bytes));
      sentBytes.addAndGet(length);
      return etag;
    } finally {
      spareBuffers.add(buffer);
      transfers.release();
    }
  }

  private AccessGrant grant(UploadContent content, UploadMethod method) {
    return client
        .cloud()
        .getWriteAccessGrant(
            GetWriteAccessGrantRequest.newBuilder()
                .setKey(content.key())
                .setSizeBytes(content.size())
                .addSupportedUploadMethods(method)
                .build())
        .getGrant();
  }

  private HttpRequest grant(SavedSession session, int part) {
    return client
        .cloud()
        .getMultipartUploadPartGrants(
            GetMultipartUploadPartGrantsRequest.newBuilder()
                .setUploadToken(session.token())
                .addPartNumbers(part)
                .build())
        .getRequests(0);
  }

  private static <T> T retrying(CheckedSupplier<T> call) {
    return RETRIES.get(call);
  }
}
