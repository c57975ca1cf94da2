package dev.reelhouse.registry.packs;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.rrd.index.ChunkIndex;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Streams indexes into packs, from any number of threads. A pack is the eight bytes {@code
 * RHPACK02} and then spans in the {@link SpanFormat}, each padded to eight bytes.
 */
public final class PackWriter implements AutoCloseable {
  /** Large enough that a big dataset has hundreds of packs, and small enough to fetch quickly. */
  public static final long TARGET_BYTES = 32 << 20;

  private static final byte[] MAGIC = "RHPACK02".getBytes(UTF_8);

  private final class Open {
    final long id = RandomIds.next();
    final Path staged = objects.stage();
    final OutputStream out;
    long size = MAGIC.length;

    Open() throws IOException {
      out = new BufferedOutputStream(Files.newOutputStream(staged), 1 << 16);
      out.write(MAGIC);
    }

    void store() {
      try {
        out.close();
        objects.put(PackSpan.pack(id), staged);
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      } finally {
        ManagedObjects.discard(staged);
      }
    }
  }

  private final ManagedObjects objects;
  private @Nullable Open open;

  PackWriter(ManagedObjects objects) {
    this.objects = objects;
  }

  /** The span is readable only after {@link #finish}. A failure spoils every earlier span too. */
  public PackSpan add(ChunkIndex index, byte[] properties) {
    ByteBuffer block = index.block();
    PackSpan span;
    Open pack;
    synchronized (this) {
      try {
        pack = open == null ? new Open() : open;
        open = pack;
        byte[] header = SpanFormat.header(pack.id, pack.size, block, properties);
        span =
            new PackSpan(pack.id, pack.size, header.length + block.remaining(), properties.length);
        pack.out.write(header);
        Channels.newChannel(pack.out).write(block);
        pack.out.write(properties);
        pack.out.write(new byte[-span.bytes() & 7]);
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
      pack.size += span.bytes() + (-span.bytes() & 7);
      if (pack.size < TARGET_BYTES) {
        return span;
      }
      open = null;
    }
    pack.store();
    return span;
  }

  /** Makes every span durable. */
  public synchronized void finish() {
    Open pack = open;
    open = null;
    if (pack != null) {
      pack.store();
    }
  }

  /** Discards what was not finished. */
  @Override
  public synchronized void close() {
    if (open != null) {
      ManagedObjects.discard(open.staged);
      try {
        open.out.close();
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
    }
  }
}
