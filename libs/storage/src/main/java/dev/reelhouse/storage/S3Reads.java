package dev.reelhouse.storage;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.common.Workers;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import software.amazon.awssdk.core.ResponseInputStream;
import software.amazon.awssdk.core.exception.SdkException;
import software.amazon.awssdk.services.s3.S3Client;
import software.amazon.awssdk.services.s3.model.GetObjectResponse;

/** Ranged GETs. The client retries a request that fails, and this resumes a body that breaks. */
final class S3Reads {
  /** Reading past a gap of this size is quicker than a new request. */
  private static final int MAX_GAP = 256 << 10;

  private static final int PARALLEL_REQUESTS = 8;
  private static final int MAX_BREAKS_WITHOUT_PROGRESS = 3;
  private static final int COPY_BYTES = 64 << 10;

  private final S3Client client;
  private final List<ByteRange> ranges;
  private final ByteBuffer target;
  private StoredObject object;
  private int current;
  private long position;

  /** One run of near ranges, which fill {@code target}. */
  private S3Reads(S3Client client, StoredObject object, List<ByteRange> ranges, ByteBuffer target) {
    this.client = client;
    this.object = object;
    this.ranges = ranges;
    this.target = target;
    this.position = ranges.getFirst().offset();
  }

  /** Empty if the object has no bytes to give. */
  static Optional<ObjectStore.Tail> tail(S3Client client, Location.S3 at, int length) {
    ResponseInputStream<GetObjectResponse> body;
    try {
      body = client.getObject(S3Store.request(at).range("bytes=-" + Math.max(length, 1)).build());
    } catch (SdkException e) {
      if (S3Store.status(e) == 416) {
        return Optional.empty();
      }
      throw S3Store.status(e) == 404 ? Failures.missing(at) : S3Store.failed("read", at, e);
    }
    StoredObject object = describe(at, body.response());
    int count = (int) Math.min(length, object.size());
    ByteBuffer bytes = ByteBuffer.allocate(count).order(LITTLE_ENDIAN);
    new S3Reads(client, object, List.of(new ByteRange(object.size() - count, count)), bytes)
        .readFrom(body);
    return Optional.of(new ObjectStore.Tail(object, bytes.flip()));
  }

  static void read(S3Client client, StoredObject object, List<ByteRange> all, ByteBuffer target) {
    List<ByteRange> ranges = all.stream().filter(range -> range.length() > 0).toList();
    List<S3Reads> runs = new ArrayList<>();
    int filled = target.position();
    for (int first = 0, next; first < ranges.size(); first = next) {
      int length = ranges.get(first).length();
      for (next = first + 1; next < ranges.size(); next++) {
        long gap = ranges.get(next).offset() - ranges.get(next - 1).end();
        if (gap < 0 || gap > MAX_GAP) {
          break;
        }
        length += ranges.get(next).length();
      }
      runs.add(
          new S3Reads(client, object, ranges.subList(first, next), target.slice(filled, length)));
      filled += length;
    }
    Workers.forEach(runs, PARALLEL_REQUESTS, run -> run.readFrom(run.open()));
    target.position(filled);
  }

  private void readFrom(ResponseInputStream<GetObjectResponse> first) {
    int breaks = 0;
    for (var body = first; ; body = open()) {
      int before = target.position();
      try {
        copy(body);
        body.close();
        return;
      } catch (IOException | SdkException e) {
        body.abort();
        breaks = target.position() > before ? 0 : breaks + 1;
        if (!target.hasRemaining()) {
          return;
        }
        if (breaks == MAX_BREAKS_WITHOUT_PROGRESS) {
          throw S3Store.failed("read", object.location(), e);
        }
      }
    }
  }

  private ResponseInputStream<GetObjectResponse> open() {
    Location.S3 at = (Location.S3) object.location();
    boolean pinned = !object.etag().isEmpty();
    long end = ranges.getLast().end();
    ResponseInputStream<GetObjectResponse> body;
    try {
      body =
          client.getObject(
              S3Store.request(at)
                  .range("bytes=" + position + "-" + (end - 1))
                  .versionId(object.versionId())
                  .ifMatch(pinned && object.versionId() == null ? object.etag() : null)
                  .build());
    } catch (SdkException e) {
      if (S3Store.status(e) == 403 && pinned && object.versionId() != null) {
        // Many buckets grant GetObject but not GetObjectVersion. The ETag pins the content as well.
        object = new StoredObject(at, object.size(), object.etag(), null);
        return open();
      }
      throw switch (S3Store.status(e)) {
        case 404, 412, 416 -> Failures.changed(at);
        default -> S3Store.failed("read", at, e);
      };
    }
    StoredObject found = describe(at, body.response());
    if (found.size() < end || (pinned && !found.etag().equals(object.etag()))) {
      body.abort();
      throw Failures.changed(at);
    }
    if (!pinned) {
      object = found;
    }
    return body;
  }

  private void copy(ResponseInputStream<GetObjectResponse> body) throws IOException {
    // A server may ignore the range, and send the object from its start.
    String sent = body.response().contentRange();
    long at = sent == null ? 0 : Long.parseLong(sent.replaceAll("^\\D*(\\d+).*", "$1"));
    if (at > position) {
      throw new IOException("S3 sent other bytes than were asked for");
    }
    byte[] buffer = new byte[Math.min(COPY_BYTES, target.remaining())];
    while (target.hasRemaining()) {
      if (position == ranges.get(current).end()) {
        position = ranges.get(++current).offset();
      }
      body.skipNBytes(position - at);
      int count =
          body.read(buffer, 0, (int) Math.min(buffer.length, ranges.get(current).end() - position));
      if (count < 0) {
        throw new EOFException("S3 ended its answer early");
      }
      target.put(buffer, 0, count);
      position += count;
      at = position;
    }
  }

  private static StoredObject describe(Location at, GetObjectResponse response) {
    String range = response.contentRange();
    long size =
        range == null
            ? response.contentLength()
            : Long.parseLong(range.substring(range.indexOf('/') + 1));
    return S3Store.describe(at, size, response.eTag(), response.versionId());
  }
}
