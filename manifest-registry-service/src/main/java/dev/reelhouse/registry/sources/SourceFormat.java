package dev.reelhouse.registry.sources;

import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.util.List;

/** A kind of file or folder that converts into layers. Every bean of this type is used. */
public interface SourceFormat {
  /** A lower-case word, which each converted layer stores. */
  String name();

  /**
   * The converter's version, which each converted layer stores. Throws, with what to install, if
   * the converter is a program that is missing.
   */
  String version();

  /** Whether a file with this URL may show a source: is one, or lies in or just below one. */
  boolean marks(String url);

  /** The sources that the marking files of a listing show. */
  List<FoundSource> find(ObjectStore store, List<StoredObject> marks);

  /** Whether its writer has closed a source. A watch lets any other settle first. */
  default boolean isFinished(ObjectStore store, FoundSource source) {
    return false;
  }

  /** The most heap that converting one segment is expected to take. */
  long memoryBytes();

  /**
   * Opens a source, to list its segments or to convert a run of them.
   *
   * @param store reaches only what the caller may read. Read through it and never by path, since an
   *     uploaded folder exists only in this store.
   */
  OpenSource open(ObjectStore store, FoundSource source);
}
