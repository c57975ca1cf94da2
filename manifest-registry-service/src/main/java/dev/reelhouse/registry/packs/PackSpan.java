package dev.reelhouse.registry.packs;

import dev.reelhouse.registry.objects.ManagedObject;

/**
 * Where a layer's index is.
 *
 * @param indexBytes of the index and of the checksums in front of it
 * @param propertyBytes of properties that follow the index, if they are too large for the database
 */
public record PackSpan(long packId, long offset, int indexBytes, int propertyBytes) {
  public ManagedObject pack() {
    return pack(packId);
  }

  public static ManagedObject pack(long packId) {
    return ManagedObject.of(packId, "packs", "pack");
  }

  public int bytes() {
    return indexBytes + propertyBytes;
  }
}
