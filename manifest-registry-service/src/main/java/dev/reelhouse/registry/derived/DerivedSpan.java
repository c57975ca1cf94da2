package dev.reelhouse.registry.derived;

import dev.reelhouse.registry.objects.ManagedObject;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/** Where one kind of a layer's derived data lies, and its CRC-32C. */
record DerivedSpan(long layerId, long objectId, long offset, int bytes, long checksum) {
  /** Such an object is the eight bytes {@code RHDERV01}, and then spans one after another. */
  static ManagedObject object(long id) {
    return ManagedObject.of(id, "derived", "bin");
  }

  static long checksum(ByteBuffer bytes) {
    CRC32C crc = new CRC32C();
    crc.update(bytes.duplicate());
    return crc.getValue();
  }
}
