package dev.reelhouse.registry.derived;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.common.collect.Lists;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.LayersRelocated;
import dev.reelhouse.registry.objects.ManagedObject;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.objects.ObjectCache;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/**
 * Reads derived data. What is missing or damaged is made by a job, and a dataset that has used a
 * kind gets it for each new layer. Layers to which a kind does not apply are passed over.
 *
 * <p>A layer's data never changes, so callers may cache what they parse from it by the layer's id.
 */
@Component
public final class DerivedData {
  private static final Logger LOG = LoggerFactory.getLogger(DerivedData.class);

  /** For fewer layers, an object in S3 is not copied, and each span is read on its own. */
  private static final int LAYERS_WORTH_A_DOWNLOAD = 8;

  private final DerivedDataDao dao;
  private final DerivationTasks derivations;
  private final Tasks tasks;
  private final ManagedObjects objects;
  private final ObjectCache files;
  private final ObjectStore store;

  DerivedData(
      DerivedDataDao dao,
      DerivationTasks derivations,
      Tasks tasks,
      ManagedObjects objects,
      ObjectCache files,
      ObjectStore store) {
    this.dao = dao;
    this.derivations = derivations;
    this.tasks = tasks;
    this.objects = objects;
    this.files = files;
    this.store = store;
  }

  /**
   * Gives each layer's data, in order, as a little-endian heap buffer. It first waits for what is
   * missing, and fails as the first layer did that could not be read. Call it outside a
   * transaction.
   */
  public void forEach(
      long storageId, Derivation kind, List<Layer> all, BiConsumer<Layer, ByteBuffer> visitor) {
    List<Layer> layers = all.stream().filter(kind::appliesTo).toList();
    Map<Long, DerivedSpan> spans = find(kind, layers);
    try (SpanReader reader = new SpanReader(layers.size())) {
      for (int i = 0; i < layers.size(); i++) {
        Rpcs.checkNotCancelled();
        Layer layer = layers.get(i);
        ByteBuffer data = reader.read(spans.get(layer.id()));
        if (data == null) {
          List<Layer> rest = layers.subList(i, layers.size());
          start(storageId, kind, rest).ifPresent(tasks::await);
          spans = find(kind, rest);
          data = reader.read(spans.get(layer.id()));
        }
        if (data == null) {
          throw new ReelhouseException(
              ErrorCode.CONFLICT, layer.describe() + " was removed while it was read");
        }
        visitor.accept(layer, data);
      }
    }
  }

  /** As {@link #forEach}, for the layers that have their data already. It starts nothing. */
  public void forEachExisting(
      Derivation kind, List<Layer> all, BiConsumer<Layer, ByteBuffer> visitor) {
    List<Layer> layers = all.stream().filter(kind::appliesTo).toList();
    Map<Long, DerivedSpan> spans = find(kind, layers);
    try (SpanReader reader = new SpanReader(spans.size())) {
      for (Layer layer : layers) {
        ByteBuffer data = reader.read(spans.get(layer.id()));
        if (data != null) {
          visitor.accept(layer, data);
        }
      }
    }
  }

  /** The layers that lack their data. */
  public List<Layer> missing(Derivation kind, List<Layer> all) {
    List<Layer> layers = all.stream().filter(kind::appliesTo).toList();
    Map<Long, DerivedSpan> spans = find(kind, layers);
    return layers.stream().filter(layer -> !spans.containsKey(layer.id())).toList();
  }

  /**
   * Submits a task for what is missing, if anything is, in the current transaction. Gives its id.
   */
  public Optional<String> start(long storageId, Derivation kind, List<Layer> layers) {
    List<Layer> missing = missing(kind, layers);
    return missing.isEmpty()
        ? Optional.empty()
        : Optional.of(derivations.submit(storageId, kind, missing));
  }

  /**
   * Submits a task for these layers that nobody waits for. Their dataset's later layers get none.
   */
  public void startUnawaited(long storageId, Derivation kind, List<Layer> layers) {
    if (!layers.isEmpty()) {
      derivations.submitUnawaited(storageId, kind, layers);
    }
  }

  /** Lets relocated layers keep their data, in the commit's transaction. */
  public void carryOver(Derivation kind, LayersRelocated commit) {
    dao.carryOver(kind, commit.oldIds());
  }

  private Map<Long, DerivedSpan> find(Derivation kind, List<Layer> layers) {
    return dao.find(kind, Lists.transform(layers, Layer::id));
  }

  /** Keeps a few objects open, since neighbouring layers mostly share one. */
  private final class SpanReader implements AutoCloseable {
    private static final int MAX_OPEN = 64;

    private final Map<Long, FileChannel> open = new HashMap<>();
    private final boolean downloads;

    SpanReader(int layers) {
      downloads = layers >= LAYERS_WORTH_A_DOWNLOAD;
    }

    /** Null if there is no span, or if it is damaged. Then its whole object is forgotten. */
    @Nullable ByteBuffer read(@Nullable DerivedSpan span) {
      if (span == null) {
        return null;
      }
      ManagedObject object = DerivedSpan.object(span.objectId());
      ByteBuffer bytes = readUnchecked(object, span);
      if (bytes != null && DerivedSpan.checksum(bytes) == span.checksum()) {
        return bytes;
      }
      LOG.warn("Derived data is missing or damaged, and is made again: {}", objects.locate(object));
      files.evict(object);
      dao.forgetObject(span.objectId());
      return null;
    }

    private @Nullable ByteBuffer readUnchecked(ManagedObject object, DerivedSpan span) {
      try {
        if (!downloads && !files.has(object)) {
          var stored =
              new StoredObject(objects.locate(object), span.offset() + span.bytes(), "", null);
          return store.read(stored, span.offset(), span.bytes());
        }
        FileChannel file = open(object);
        ByteBuffer bytes = ByteBuffer.allocate(span.bytes()).order(LITTLE_ENDIAN);
        while (bytes.hasRemaining()) {
          if (file.read(bytes, span.offset() + bytes.position()) < 0) {
            return null;
          }
        }
        return bytes.flip();
      } catch (NoSuchFileException _) {
        return null;
      } catch (IOException e) {
        throw new ReelhouseException(
            ErrorCode.STORAGE_FAILURE,
            "Cannot read derived data (" + e + "): " + objects.locate(object),
            e);
      } catch (ReelhouseException e) {
        if (e.code() == ErrorCode.NOT_FOUND || e.code() == ErrorCode.SOURCE_CHANGED) {
          return null;
        }
        throw e;
      }
    }

    private FileChannel open(ManagedObject object) throws IOException {
      FileChannel file = open.get(object.id());
      if (file == null) {
        if (open.size() == MAX_OPEN) {
          close();
        }
        file = FileChannel.open(files.file(object));
        open.put(object.id(), file);
      }
      return file;
    }

    @Override
    public void close() {
      for (FileChannel file : open.values()) {
        try {
          file.close();
        } catch (IOException e) {
          throw new UncheckedIOException(e);
        }
      }
      open.clear();
    }
  }
}
