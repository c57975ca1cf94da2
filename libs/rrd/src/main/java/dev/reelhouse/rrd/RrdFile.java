package dev.reelhouse.rrd;

import com.google.common.collect.Lists;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** An RRD file that is being indexed. Failures say what is wrong and end with the file's URL. */
public final class RrdFile {
  /** Enough for the footer of a short episode, and for all of a very short one. */
  private static final int TAIL_BYTES = 64 << 10;

  /** A guess at what decoding takes for each stored byte, until the footer tells. */
  private static final int FOOTER_EXPANSION = 5;

  private static final int PROPERTY_CHUNKS_PER_READ = 32;

  private static final MemoryAccount UNLIMITED = MemoryBudget.unlimited().account("indexing");

  private final ObjectStore store;
  private final StoredObject object;
  private final ByteBuffer tail;
  private MemoryAccount account = UNLIMITED;

  private RrdFile(ObjectStore store, StoredObject object, ByteBuffer tail) {
    this.store = store;
    this.object = object;
    this.tail = tail;
  }

  public static RrdFile open(ObjectStore store, Location location) {
    try {
      ObjectStore.Tail tail = store.readTail(location, TAIL_BYTES);
      return new RrdFile(store, tail.object(), tail.bytes());
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.SOURCE_CHANGED) {
        throw e;
      }
      // It is being written, so it has no footer yet.
      return new RrdFile(store, store.stat(location), ByteBuffer.allocate(0));
    }
  }

  /** Makes the reading of large footers and chunks wait for room in a server's budget. */
  public RrdFile reservingFrom(MemoryAccount memory) {
    account = memory;
    return this;
  }

  /** Indexes a file from its footer if it has a usable one, and by a scan if not. */
  public static IndexedFile index(ObjectStore store, Location location) {
    RrdFile file = open(store, location);
    return file.readFooter().orElseGet(() -> file.scan(() -> {}));
  }

  /** Indexes the bytes of a file that were registered earlier, though it may have grown since. */
  static IndexedFile indexAgain(ObjectStore store, StoredObject object, RegisteredFile layer) {
    if (layer.unfinished()) {
      var complete = new StoredObject(object.location(), layer.indexedBytes(), "", null);
      return new RrdFile(store, complete, ByteBuffer.allocate(0)).scan(() -> {});
    }
    int tailBytes = (int) Math.min(TAIL_BYTES, object.size());
    var file = new RrdFile(store, object, store.read(object, object.size() - tailBytes, tailBytes));
    return file.readFooter().orElseGet(() -> file.scan(() -> {}));
  }

  public StoredObject object() {
    return object;
  }

  /** Whether a writer has closed the file with a footer, which need not be usable. */
  public boolean endsInTrailer() {
    int trailer = tail.limit() - Frames.TRAILER_BYTES;
    return trailer >= 0 && Frames.isTrailer(tail, trailer);
  }

  /** Empty unless the file ends in an intact footer that covers all of it. */
  public Optional<IndexedFile> readFooter() {
    if (!endsInTrailer()) {
      return Optional.empty();
    }
    int trailer = tail.limit() - Frames.TRAILER_BYTES;
    long start = tail.getLong(trailer);
    long length = tail.getLong(trailer + 8);
    if (start < 0
        || length <= 0
        || length > Math.min(FooterReader.MAX_BYTES, account.limitBytes())
        || start + length + Frames.TRAILER_BYTES != object.size()) {
      return Optional.empty();
    }
    try (DecodingMemory memory = new DecodingMemory(account)) {
      memory.need(Math.min(FOOTER_EXPANSION * length, account.limitBytes()));
      return readFooter(start, (int) length, tail.getInt(trailer + 16), memory);
    }
  }

  private Optional<IndexedFile> readFooter(
      long start, int length, int checksum, DecodingMemory memory) {
    ByteBuffer footer = read(start, length);
    if (Frames.checksum(footer) != checksum) {
      return Optional.empty();
    }
    List<FooterReader.Store> described = FooterReader.read(footer, start, memory);
    if (described.isEmpty()) {
      return Optional.empty();
    }
    List<IndexedStore> stores =
        named(() -> Ipc.checked(() -> described.stream().map(this::withProperties).toList()));
    ByteRange last = LayerFile.fingerprintRange(object.size());
    long fingerprint = Frames.hash(read(last.offset(), last.length()));
    return Optional.of(new IndexedFile(object, stores, object.size(), fingerprint, false, false));
  }

  /** Reads every complete message. {@code progress} runs after each, and may throw to stop. */
  public IndexedFile scan(Runnable progress) {
    return scan((_, _) -> progress.run());
  }

  /** As above, and {@code progress} gets the bytes read so far and the size of the file. */
  public IndexedFile scan(BiConsumer<Long, Long> progress) {
    return named(
        () -> {
          RrdScanner scanner = new RrdScanner(store, object, RrdScanner.WINDOW_BYTES, account);
          scanner.scanUntil(
              _ -> {
                progress.accept(scanner.position(), object.size());
                return false;
              });
          return scanner.result();
        });
  }

  /** The first store that {@code wanted} accepts, reading no further than its announcement. */
  public Optional<StoreId> findStore(Predicate<StoreId> wanted, Runnable progress) {
    RrdScanner scanner = new RrdScanner(store, object, TAIL_BYTES, account);
    return named(
            () ->
                scanner.scanUntil(
                    ids -> {
                      progress.run();
                      return ids.stream().anyMatch(wanted);
                    }))
        .stream()
        .filter(wanted)
        .findFirst();
  }

  private IndexedStore withProperties(FooterReader.Store described) {
    PropertyCollector properties = new PropertyCollector();
    for (var frames : Lists.partition(described.propertyFrames(), PROPERTY_CHUNKS_PER_READ)) {
      ByteBuffer bytes = read(frames);
      for (ByteRange frame : frames) {
        int at = bytes.position();
        bytes.position(at + frame.length());
        ByteBuffer message =
            bytes.slice(at + Frames.HEADER_BYTES, frame.length() - Frames.HEADER_BYTES);
        properties.add(Chunk.decode(Frames.parse(ArrowMsg.parser(), message)));
      }
    }
    return new IndexedStore(
        described.id(), described.schema(), described.index(), properties.build());
  }

  private ByteBuffer read(long offset, int length) {
    long inTail = offset - (object.size() - tail.limit());
    return inTail >= 0 ? tail.slice((int) inTail, length) : store.read(object, offset, length);
  }

  private ByteBuffer read(List<ByteRange> ranges) {
    long total = ranges.stream().mapToLong(ByteRange::length).sum();
    ByteBuffer bytes = ByteBuffer.allocate(Frames.checkSize(total, "a run of property chunks"));
    if (ranges.getFirst().offset() >= object.size() - tail.limit()) {
      ranges.forEach(range -> bytes.put(read(range.offset(), range.length())));
    } else {
      store.read(object, ranges, bytes);
    }
    return bytes.flip();
  }

  private <T> T named(Supplier<T> read) {
    try {
      return read.get();
    } catch (ReelhouseException e) {
      throw switch (e.code()) {
        case DAMAGED_DATA, LIMIT_EXCEEDED, INVALID_ARGUMENT, UNSUPPORTED ->
            new ReelhouseException(
                e.code() == ErrorCode.LIMIT_EXCEEDED ? e.code() : ErrorCode.DAMAGED_DATA,
                "The file cannot be read, because " + e.getMessage() + ": " + object.location(),
                e);
        default -> e;
      };
    }
  }
}
