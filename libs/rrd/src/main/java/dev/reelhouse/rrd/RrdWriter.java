package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.ByteString;
import com.google.protobuf.MessageLite;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.Compression;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.Encoding;
import dev.reelhouse.proto.logmsg.RrdFooter;
import dev.reelhouse.proto.logmsg.RrdManifest;
import dev.reelhouse.proto.logmsg.SetStoreInfo;
import dev.reelhouse.proto.logmsg.StoreInfo;
import dev.reelhouse.proto.logmsg.StoreSource;
import dev.reelhouse.proto.logmsg.StoreSourceKind;
import dev.reelhouse.rrd.index.ChunkRows;
import dev.reelhouse.rrd.index.ManifestWriter;
import dev.reelhouse.storage.ByteRange;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.zip.CRC32C;
import java.util.zip.CheckedOutputStream;

/** Writes one store to a local file, with a footer and a checksum for each chunk. */
public final class RrdWriter implements AutoCloseable {
  /** The magic, Rerun 0.30.0 (the oldest with today's manifest), LZ4, protobuf. */
  private static final byte[] STREAM_HEADER = {'R', 'R', 'F', '2', 0, 30, 0, 0, 1, 2, 0, 0};

  private final StoreId id;
  private final OutputStream out;
  private final StoreIndexer indexer = new StoreIndexer();
  private long position;

  public RrdWriter(Path file, StoreId id) throws IOException {
    this.id = id;
    out = new BufferedOutputStream(Files.newOutputStream(file), 1 << 16);
    write(STREAM_HEADER);
    var source = StoreSource.newBuilder().setKind(StoreSourceKind.STORE_SOURCE_KIND_UNSPECIFIED);
    var info = StoreInfo.newBuilder().setStoreId(id).setStoreSource(source);
    write(
        Frames.STORE_INFO,
        SetStoreInfo.newBuilder().setRowId(toProto(Tuid.next())).setInfo(info).build());
  }

  /** Adds a chunk, given as an uncompressed IPC stream. */
  public void add(byte[] stream) throws IOException {
    boolean compress = Payloads.isWorthCompressing(stream);
    add(
        Chunk.of(Ipc.read(ByteBuffer.wrap(stream))),
        compress ? Compression.COMPRESSION_LZ4 : Compression.COMPRESSION_NONE,
        compress ? Payloads.compress(stream) : UnsafeByteOperations.unsafeWrap(stream),
        Frames.checkSize(stream.length, "A chunk"));
  }

  /** Adds a chunk of any store, and keeps its payload as it is. */
  public void add(ArrowMsg stored) throws IOException {
    ByteBuffer stream = Chunk.payload(stored);
    add(
        Chunk.of(Ipc.read(stream)),
        stored.getCompression(),
        stored.getPayload(),
        stream.remaining());
  }

  private void add(Chunk chunk, Compression compression, ByteString payload, int plainBytes)
      throws IOException {
    ArrowMsg message =
        ArrowMsg.newBuilder()
            .setStoreId(id)
            .setChunkId(toProto(chunk.id()))
            .setIsStatic(chunk.isStatic())
            .setEncoding(Encoding.ENCODING_ARROW_IPC)
            .setCompression(compression)
            .setUncompressedSize(plainBytes)
            .setPayload(payload)
            .build();
    int size = message.getSerializedSize() + FrameChecksum.FIELD_BYTES;
    var frame = new ByteRange(position, Frames.HEADER_BYTES + size);
    if (indexer.add(chunk, frame, plainBytes)) {
      CRC32C crc = new CRC32C();
      OutputStream checked = new CheckedOutputStream(out, crc);
      checked.write(words(Frames.HEADER_BYTES, Frames.CHUNK, size).array());
      message.writeTo(checked);
      out.write(FrameChecksum.field(crc));
      position = frame.end();
    }
  }

  /** Writes the footer. A file that is closed without it reads as unfinished. */
  public IndexedStore finish() throws IOException {
    IndexedStore store = indexer.build(id);
    Batch rows = ManifestWriter.of(List.of(store.index())).write(ChunkRows.all(store.index()));
    RrdManifest manifest =
        RrdManifest.newBuilder()
            .setStoreId(id)
            .setSorbetSchema(Dataframes.encode(store.schema().schema()))
            .setSorbetSchemaSha256(store.schema().id())
            .setData(Dataframes.compress(Ipc.write(rows)))
            .build();
    long start = position + Frames.HEADER_BYTES;
    byte[] footer = write(Frames.END, RrdFooter.newBuilder().addManifests(manifest).build());
    write(
        words(Frames.TRAILER_BYTES, start, footer.length)
            .putInt(Frames.checksum(ByteBuffer.wrap(footer)))
            .putLong(Frames.TRAILER_MAGIC)
            .putInt(1)
            .array());
    out.close();
    return store;
  }

  @Override
  public void close() throws IOException {
    out.close();
  }

  private byte[] write(long kind, MessageLite message) throws IOException {
    byte[] bytes = message.toByteArray();
    write(words(Frames.HEADER_BYTES, kind, bytes.length).array());
    write(bytes);
    return bytes;
  }

  private void write(byte[] bytes) throws IOException {
    out.write(bytes);
    position += bytes.length;
  }

  private static ByteBuffer words(int size, long first, long second) {
    return ByteBuffer.allocate(size).order(LITTLE_ENDIAN).putLong(first).putLong(second);
  }

  static dev.reelhouse.proto.common.Tuid toProto(Tuid id) {
    return dev.reelhouse.proto.common.Tuid.newBuilder()
        .setTimeNs(id.timeNanos())
        .setInc(id.counter())
        .build();
  }
}
