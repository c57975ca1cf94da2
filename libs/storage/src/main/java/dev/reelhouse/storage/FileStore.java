package dev.reelhouse.storage;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.FileSystemException;
import java.nio.file.FileSystemLoopException;
import java.nio.file.FileVisitOption;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Instant;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Objects on the server's disk. A file's identity is its size and modification time. */
final class FileStore implements ObjectStore {
  private static final Logger LOG = LoggerFactory.getLogger(FileStore.class);

  /** The JDK reads into the heap through a native buffer of this size, which the thread keeps. */
  private static final int MAX_HEAP_READ = 256 << 10;

  private final Predicate<Location.File> allowed;
  private final boolean skipsCache;

  FileStore(Predicate<Location.File> allowed) {
    this(allowed, false);
  }

  private FileStore(Predicate<Location.File> allowed, boolean skipsCache) {
    this.skipsCache = skipsCache;
    this.allowed = allowed;
  }

  /** The same files, whose large ranges are read past the page cache. */
  FileStore uncached() {
    return new FileStore(allowed, true);
  }

  @Override
  public StoredObject stat(Location location) {
    return find(location).orElseThrow(() -> Failures.missing(location));
  }

  private static Optional<StoredObject> find(Location location) {
    try {
      return Optional.of(Files.readAttributes(path(location), BasicFileAttributes.class))
          .filter(BasicFileAttributes::isRegularFile)
          .map(attributes -> describe(location, attributes));
    } catch (IOException e) {
      // A path through a file, or one that is too long, fails with the plain base class.
      if (e instanceof NoSuchFileException
          || (e.getClass() == FileSystemException.class
              && !Files.isDirectory(path(location).resolveSibling("")))) {
        return Optional.empty();
      }
      throw failed("read", location, e);
    }
  }

  @Override
  public Tail readTail(Location location, int length) {
    StoredObject object = stat(location);
    int count = (int) Math.min(length, object.size());
    return new Tail(object, read(object, object.size() - count, count));
  }

  @Override
  public void read(StoredObject object, List<ByteRange> ranges, ByteBuffer target) {
    Location location = object.location();
    try (FileChannel file = FileChannel.open(path(location))) {
      for (int i = 0; i < ranges.size(); ) {
        long start = ranges.get(i).offset();
        long end = start;
        while (i < ranges.size() && ranges.get(i).offset() == end) {
          end = ranges.get(i++).end();
        }
        if (skipsCache) {
          start = UncachedIo.read(path(location), start, end, target);
        }
        readFully(file, start, end, target);
      }
    } catch (NoSuchFileException | EOFException e) {
      throw Failures.changed(location);
    } catch (IOException e) {
      checkUnchanged(object);
      throw failed("read", location, e);
    }
    checkUnchanged(object);
  }

  private static void readFully(FileChannel file, long start, long end, ByteBuffer target)
      throws IOException {
    int most = target.isDirect() ? Integer.MAX_VALUE : MAX_HEAP_READ;
    for (long at = start; at < end; ) {
      int count = file.read(target.slice(target.position(), (int) Math.min(end - at, most)), at);
      if (count < 0) {
        throw new EOFException();
      }
      target.position(target.position() + count);
      at += count;
    }
  }

  private static void checkUnchanged(StoredObject object) {
    if (!object.etag().isEmpty() && !find(object.location()).equals(Optional.of(object))) {
      throw Failures.changed(object.location());
    }
  }

  @Override
  public void list(Location prefix, Consumer<StoredObject> visitor) {
    if (!Files.isDirectory(path(prefix))) {
      throw ReelhouseException.notFound("No such folder: " + prefix);
    }
    // The server lists its own folders too, and those are not among the allowed ones.
    Predicate<Location.File> mayEnter = allowed.test((Location.File) prefix) ? allowed : _ -> true;
    try {
      Files.walkFileTree(
          path(prefix),
          Set.of(FileVisitOption.FOLLOW_LINKS),
          Integer.MAX_VALUE,
          new Walk(mayEnter, visitor));
    } catch (IOException e) {
      throw failed("list", prefix, e);
    }
  }

  void listWithoutLinks(Location folder, BiConsumer<StoredObject, Instant> visitor) {
    try {
      Files.walkFileTree(
          path(folder),
          new SimpleFileVisitor<>() {
            @Override
            public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
              if (attributes.isRegularFile()) {
                visitor.accept(
                    describe(new Location.File(file), attributes),
                    attributes.lastModifiedTime().toInstant());
              }
              return FileVisitResult.CONTINUE;
            }

            @Override
            public FileVisitResult visitFileFailed(Path file, IOException e) throws IOException {
              if (!(e instanceof NoSuchFileException)) {
                throw e;
              }
              return FileVisitResult.CONTINUE;
            }
          });
    } catch (IOException e) {
      throw failed("list", folder, e);
    }
  }

  /** Follows links, but enters each folder once, and none that is not allowed. */
  private static final class Walk extends SimpleFileVisitor<Path> {
    private final Set<Path> entered = new HashSet<>();
    private final Predicate<Location.File> mayEnter;
    private final Consumer<StoredObject> visitor;

    Walk(Predicate<Location.File> mayEnter, Consumer<StoredObject> visitor) {
      this.mayEnter = mayEnter;
      this.visitor = visitor;
    }

    @Override
    public FileVisitResult preVisitDirectory(Path folder, BasicFileAttributes attributes)
        throws IOException {
      if (!mayEnter.test(new Location.File(folder))) {
        if (Files.isSymbolicLink(folder)) {
          LOG.warn("Skipping {}, a link that leaves the allowed roots (see --allow)", folder);
        }
        return FileVisitResult.SKIP_SUBTREE;
      }
      return entered.add(folder.toRealPath())
          ? FileVisitResult.CONTINUE
          : FileVisitResult.SKIP_SUBTREE;
    }

    @Override
    public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
      if (attributes.isRegularFile() || attributes.isSymbolicLink()) {
        // A name that is not UTF-8 has no URL. This makes it fail now, not when it is fetched.
        Location location =
            Urls.isPlain(file.toString())
                ? new Location.File(file)
                : Location.parse(file.toUri().toString());
        // The walk shows a link as itself only if it cannot follow it.
        visitor.accept(
            attributes.isSymbolicLink()
                ? StoredObject.brokenLink(location)
                : describe(location, attributes));
      }
      return FileVisitResult.CONTINUE;
    }

    @Override
    public FileVisitResult visitFileFailed(Path file, IOException e) throws IOException {
      if (e instanceof AccessDeniedException && !entered.isEmpty()) {
        LOG.warn("Skipping {}, which the server may not read", file);
      } else if (!(e instanceof FileSystemLoopException || e instanceof NoSuchFileException)) {
        throw e;
      }
      return FileVisitResult.CONTINUE;
    }
  }

  @Override
  public StoredObject put(Location location, Path staged) {
    Path target = path(location);
    Path folder = requireNonNull(target.getParent());
    Path temporary = folder.resolve("." + RandomIds.toHex(RandomIds.next()) + ".tmp");
    try {
      createFolder(folder);
      try {
        Files.move(staged, temporary);
        sync(temporary);
        // Unlike a rename, a link never replaces its target.
        Files.createLink(target, temporary);
      } catch (FileAlreadyExistsException e) {
        throw Failures.exists(location);
      } finally {
        Files.deleteIfExists(temporary);
      }
      sync(folder);
    } catch (IOException e) {
      throw failed("write", location, e);
    }
    return stat(location);
  }

  static void createFolder(Path folder) throws IOException {
    Path parent = folder.getParent();
    if (parent != null && !Files.isDirectory(folder)) {
      createFolder(parent);
      Files.createDirectories(folder);
      sync(parent);
    }
  }

  static void sync(Path path) throws IOException {
    try (FileChannel channel = FileChannel.open(path)) {
      channel.force(true);
    }
  }

  @Override
  public void delete(Location location) {
    try {
      Files.deleteIfExists(path(location));
    } catch (IOException e) {
      throw failed("delete", location, e);
    }
  }

  private static StoredObject describe(Location location, BasicFileAttributes attributes) {
    long modified = attributes.lastModifiedTime().to(TimeUnit.NANOSECONDS);
    return new StoredObject(location, attributes.size(), Long.toString(modified), null);
  }

  static Path path(Location location) {
    return ((Location.File) location).path();
  }

  static ReelhouseException failed(String verb, Location location, IOException e) {
    String why = e instanceof AccessDeniedException ? "permission denied" : e.toString();
    return Failures.failed(verb, location, why, e);
  }
}
