package dev.reelhouse.rrd;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.RrdFooter;
import dev.reelhouse.proto.logmsg.RrdManifest;
import dev.reelhouse.rrd.index.ChunkRows;
import dev.reelhouse.rrd.index.ManifestWriter;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Writes one store to a local file, with a footer and a checksum for each chunk. */
public final class RrdWriter implements AutoCloseable {
  private final StoreId id;
  private final FrameWriter out;
  private final StoreIndexer indexer = new StoreIndexer();

  public RrdWriter(Path file, StoreId id) throws IOException {
    this(Files.newOutputStream(file), id);
  }

  /** It takes over the stream, and closes it. */
  public RrdWriter(OutputStream file, StoreId id) throws IOException {
    this.id = id;
    out = new FrameWriter(file);
    out.write(Frames.STORE_INFO, FrameWriter.storeInfo(id));
  }

  /** Adds a chunk, given as an uncompressed IPC stream. */
  public void add(byte[] stream) throws IOException {
    add(EncodedChunk.of(stream));
  }

  /** Adds a chunk of any store, and keeps its payload as it is. */
  public void add(ArrowMsg stored) throws IOException {
    add(EncodedChunk.of(stored));
  }

  public void add(EncodedChunk chunk) throws IOException {
    ArrowMsg message = chunk.toMessage(id);
    if (indexer.add(
        chunk.chunk(), FrameWriter.frame(out.position(), message), chunk.plainBytes())) {
      out.writeChunk(message);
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
    long start = out.position() + Frames.HEADER_BYTES;
    byte[] footer = out.write(Frames.END, RrdFooter.newBuilder().addManifests(manifest).build());
    out.write(
        FrameWriter.words(Frames.TRAILER_BYTES, start, footer.length)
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

  static dev.reelhouse.proto.common.Tuid toProto(Tuid id) {
    return dev.reelhouse.proto.common.Tuid.newBuilder()
        .setTimeNs(id.timeNanos())
        .setInc(id.counter())
        .build();
  }
}
