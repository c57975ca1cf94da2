package dev.reelhouse.rrd;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.logmsg.RrdFooter;
import dev.reelhouse.proto.logmsg.RrdManifest;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.ManifestReader;
import dev.reelhouse.rrd.schema.EntityPaths;
import dev.reelhouse.rrd.schema.HashedSchema;
import dev.reelhouse.rrd.schema.StoreSchemaBuilder;
import dev.reelhouse.storage.ByteRange;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Turns the manifests of a footer into chunk indexes. */
final class FooterReader {
  /** A footer is decoded whole. A file with a larger one is scanned, which needs less memory. */
  static final int MAX_BYTES = 192 << 20;

  record Store(StoreId id, HashedSchema schema, ChunkIndex index, List<ByteRange> propertyFrames) {}

  /** A key that hashes many bytes at a time, which ByteString and ByteBuffer do not. */
  private static final class SchemaBytes {
    final byte[] bytes;

    SchemaBytes(ByteBuffer message) {
      bytes = new byte[message.limit()];
      message.get(0, bytes);
    }

    @Override
    public boolean equals(@Nullable Object other) {
      return other instanceof SchemaBytes that && Arrays.equals(bytes, that.bytes);
    }

    @Override
    public int hashCode() {
      return Arrays.hashCode(bytes);
    }
  }

  /**
   * The episodes of a dataset mostly repeat one schema, each with its fields in another order. A
   * schema is here under the hash that was computed for it, so no footer can plant a wrong one.
   */
  private static final Cache<ByteString, HashedSchema> SCHEMAS =
      Caffeine.newBuilder().weakValues().executor(Runnable::run).build();

  /** By the bytes of the manifest's own schema. */
  private static final Cache<SchemaBytes, ManifestReader> READERS =
      Caffeine.newBuilder()
          .maximumWeight(4 << 20)
          .<SchemaBytes, ManifestReader>weigher((key, _) -> key.bytes.length)
          .executor(Runnable::run)
          .build();

  private FooterReader() {}

  /** The stores that the footer describes, or none if it is of no use and a scan has to tell. */
  static List<Store> read(ByteBuffer footer, long footerOffset, DecodingMemory memory) {
    try {
      List<Store> stores = new ArrayList<>();
      for (RrdManifest manifest : Frames.parse(RrdFooter.parser(), footer).getManifestsList()) {
        long size = manifest.getData().getUncompressedSize();
        if (size < 0 || size > MAX_BYTES) {
          return List.of();
        }
        // The manifest, and the index that is made of it.
        memory.need(footer.limit() + 2 * size);
        stores.add(Ipc.checked(() -> read(manifest, footerOffset)));
      }
      return stores;
    } catch (ReelhouseException unusable) {
      return List.of();
    }
  }

  private static Store read(RrdManifest manifest, long footerOffset) {
    HashedSchema schema = SCHEMAS.getIfPresent(manifest.getSorbetSchemaSha256());
    if (schema == null) {
      schema = StoreSchemaBuilder.fromFooter(Dataframes.decode(manifest.getSorbetSchema()));
      SCHEMAS.put(schema.id(), schema);
    }
    ByteBuffer stream = Dataframes.payload(manifest.getData());
    ByteBuffer header = stream.slice(0, Ipc.headerLength(stream));
    ManifestReader reader = READERS.get(new SchemaBytes(header), _ -> new ManifestReader(header));
    ChunkIndex index = reader.read(Ipc.afterHeader(stream), footerOffset);
    if (!index.timelines().equals(schema.timelines())) {
      throw ReelhouseException.damaged("the manifest and the schema differ in their timelines");
    }
    return new Store(manifest.getStoreId(), schema, index, propertyFrames(index));
  }

  private static List<ByteRange> propertyFrames(ChunkIndex index) {
    BitSet chunks = new BitSet();
    for (int entity = index.findEntityFrom(EntityPaths.PROPERTIES);
        entity < index.entityCount() && index.entityPath(entity).startsWith(EntityPaths.PROPERTIES);
        entity++) {
      String path = index.entityPath(entity);
      index.forEachChunk(
          entity,
          chunk ->
              chunks.set(chunk, PropertyCollector.holdsProperties(path, index.isStatic(chunk))));
    }
    return chunks.stream()
        .mapToObj(index::frame)
        .sorted(Comparator.comparingLong(ByteRange::offset))
        .toList();
  }
}
