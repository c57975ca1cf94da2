package dev.reelhouse.registry.sources;

import dev.reelhouse.storage.ByteRange;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.util.List;

/** Reads an object through a window. It fails as the store does, and closing it does nothing. */
public final class ObjectStream extends InputStream {
  private static final int LOCAL_WINDOW_BYTES = 1 << 20;
  private static final int REMOTE_WINDOW_BYTES = 16 << 20;

  private final ObjectStore store;
  private final StoredObject object;
  private final ByteBuffer window;
  private long windowStart;
  private long position;

  public ObjectStream(ObjectStore store, StoredObject object) {
    this.store = store;
    this.object = object;
    int most = object.location().isLocal() ? LOCAL_WINDOW_BYTES : REMOTE_WINDOW_BYTES;
    window = ByteBuffer.allocate((int) Math.min(most, object.size())).limit(0);
  }

  public long position() {
    return position;
  }

  public void seek(long offset) {
    position = offset;
  }

  @Override
  public long skip(long count) {
    long skipped = Math.clamp(count, 0, Math.max(0, object.size() - position));
    position += skipped;
    return skipped;
  }

  @Override
  public int read() {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : Byte.toUnsignedInt(one[0]);
  }

  @Override
  public int read(byte[] target, int offset, int length) {
    if (position >= object.size()) {
      return length == 0 ? 0 : -1;
    }
    if (position < windowStart || position >= windowStart + window.limit()) {
      // An object that fits in the window is read once, wherever the first read is.
      windowStart = Math.min(position, object.size() - window.capacity());
      store.read(object, List.of(new ByteRange(windowStart, window.capacity())), window.clear());
    }
    int from = (int) (position - windowStart);
    int count = Math.min(length, window.limit() - from);
    window.get(from, target, offset, count);
    position += count;
    return count;
  }
}
