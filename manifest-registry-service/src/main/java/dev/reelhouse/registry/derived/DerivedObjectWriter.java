package dev.reelhouse.registry.derived;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.registry.objects.ManagedObjects;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** Gathers the derived data of many layers in one managed object. */
final class DerivedObjectWriter implements AutoCloseable {
  private static final byte[] MAGIC = "RHDERV01".getBytes(UTF_8);

  private final long id = RandomIds.next();
  private final List<DerivedSpan> spans = new ArrayList<>();
  private final ManagedObjects objects;
  private final Path staged;
  private final OutputStream out;
  private long size = MAGIC.length;

  DerivedObjectWriter(ManagedObjects objects) throws IOException {
    this.objects = objects;
    staged = objects.stage();
    out = new BufferedOutputStream(Files.newOutputStream(staged));
    out.write(MAGIC);
  }

  void add(long layerId, byte[] data) throws IOException {
    out.write(data);
    spans.add(
        new DerivedSpan(
            layerId, id, size, data.length, DerivedSpan.checksum(ByteBuffer.wrap(data))));
    size += data.length;
  }

  /** Makes the spans durable, and returns them. */
  List<DerivedSpan> finish() throws IOException {
    out.close();
    if (!spans.isEmpty()) {
      objects.put(DerivedSpan.object(id), staged);
    }
    return spans;
  }

  @Override
  public void close() throws IOException {
    ManagedObjects.discard(staged);
    out.close();
  }
}
