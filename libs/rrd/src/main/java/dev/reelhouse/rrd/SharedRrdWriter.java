package dev.reelhouse.rrd;

import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.SetStoreInfo;
import dev.reelhouse.storage.ByteRange;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Writes many stores to one local file, one after another and without a footer. */
public final class SharedRrdWriter implements AutoCloseable {
  private final FrameWriter out;
  private final Set<String> recordingIds = new HashSet<>();

  public SharedRrdWriter(OutputStream file) throws IOException {
    out = new FrameWriter(file);
  }

  /**
   * Adds a store. If its chunks are refused, nothing is written.
   *
   * <p>Readers tell a file's stores apart by their recording ids, so one that is taken is changed.
   */
  public IndexedStore add(StoreId wanted, List<EncodedChunk> chunks) throws IOException {
    StoreId id = wanted;
    while (!recordingIds.add(id.getRecordingId())) {
      id = id.toBuilder().setRecordingId(RandomIds.toHex(RandomIds.next())).build();
    }
    SetStoreInfo info = FrameWriter.storeInfo(id);
    long offset = out.position() + Frames.HEADER_BYTES + info.getSerializedSize();
    StoreIndexer indexer = new StoreIndexer();
    List<ArrowMsg> messages = new ArrayList<>();
    for (EncodedChunk chunk : chunks) {
      ArrowMsg message = chunk.toMessage(id);
      ByteRange frame = FrameWriter.frame(offset, message);
      if (Ipc.checked(() -> indexer.add(chunk.chunk(), frame, chunk.plainBytes()))) {
        messages.add(message);
        offset = frame.end();
      }
    }
    IndexedStore store = indexer.build(id);
    out.write(Frames.STORE_INFO, info);
    for (ArrowMsg message : messages) {
      out.writeChunk(message);
    }
    return store;
  }

  @Override
  public void close() throws IOException {
    out.close();
  }
}
