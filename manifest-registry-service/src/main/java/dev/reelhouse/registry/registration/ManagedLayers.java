package dev.reelhouse.registry.registration;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.proto.common.ApplicationId;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.ErasedSegments;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.objects.StagedFile;
import dev.reelhouse.rrd.EncodedChunk;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.RrdWriter;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import org.springframework.stereotype.Component;

/** Writes chunks into new layers, whose files are RRDs in managed storage. */
@Component
public final class ManagedLayers {
  private final ManagedObjects objects;
  private final ObjectStore store;
  private final ErasedSegments erased;

  ManagedLayers(ManagedObjects objects, ObjectStore store, ErasedSegments erased) {
    this.erased = erased;
    this.objects = objects;
    this.store = store;
  }

  public Writer newWriter(DatasetRef dataset, String segmentId, String name) {
    return newWriter(dataset, segmentId, name, false);
  }

  /** A writer whose file is {@link ManagedObjects#createUncached uncached}. */
  public Writer newUncachedWriter(DatasetRef dataset, String segmentId, String name) {
    return newWriter(dataset, segmentId, name, true);
  }

  private Writer newWriter(DatasetRef dataset, String segmentId, String name, boolean isUncached) {
    erased.check(dataset.storageId(), segmentId);
    return new Writer(
        dataset, Names.check("segment id", segmentId), Names.check("layer name", name), isUncached);
  }

  /** The id under which a managed file holds a segment's chunks. */
  public static StoreId storeId(DatasetRef dataset, String segmentId) {
    return StoreId.newBuilder()
        .setKind(dataset.handle().getStoreKind())
        .setRecordingId(segmentId)
        .setApplicationId(ApplicationId.newBuilder().setId("reelhouse"))
        .build();
  }

  /** One layer on its way. Closing it discards what {@link #store} has not taken. */
  public final class Writer implements AutoCloseable {
    private final String segmentId;
    private final String name;
    private final StagedFile staged;
    private final RrdWriter file;

    private Writer(DatasetRef dataset, String segmentId, String name, boolean isUncached) {
      this.segmentId = segmentId;
      this.name = name;
      try {
        staged = isUncached ? objects.createUncached() : objects.create();
        file = new RrdWriter(staged, storeId(dataset, segmentId));
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
    }

    /** Adds a chunk, given as an uncompressed IPC stream. */
    public void add(byte[] chunk) {
      try {
        file.add(chunk);
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
    }

    public void addEncoded(EncodedChunk chunk) {
      try {
        file.add(chunk);
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
    }

    /** Makes the file durable. The layer may be committed once {@code layers} is finished. */
    public Layer store(NewLayers layers) {
      IndexedStore indexed;
      try {
        indexed = file.finish();
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      }
      ManagedObject object = ManagedObject.of(RandomIds.next(), "recordings", "rrd");
      StoredObject stored = objects.put(object, staged);
      return layers.add(
          IndexedFile.written(store, stored, indexed), indexed, segmentId, name, 0, object.id());
    }

    @Override
    public void close() {
      try {
        file.close();
      } catch (IOException e) {
        throw ManagedObjects.stagingFailed(e);
      } finally {
        staged.discard();
      }
    }
  }
}
