package dev.reelhouse.storage;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Which locations a caller may name as a source or a table. */
public final class AllowedRoots {
  /** The folders of managed storage that hold callers' own data. */
  private static final List<String> OPEN_FOLDERS = List.of("uploads", "tables");

  private final List<Location> allowed;
  private final List<Location> excluded;
  private final List<Location> open;
  private final @Nullable List<Location> limit;

  /** Allows what lies under {@code allowed}, and nothing else. */
  public AllowedRoots(List<Location> allowed) {
    this.allowed = resolveAll(allowed.stream());
    this.excluded = List.of();
    this.open = List.of();
    this.limit = null;
  }

  /**
   * Allows what lies under {@code allowed}, but not under {@code excluded} or {@code managed}. The
   * {@code uploads} and {@code tables} folders of managed storage are always allowed.
   */
  public AllowedRoots(List<Location> allowed, List<Location> excluded, Location managed) {
    this.allowed = resolveAll(allowed.stream());
    this.excluded = resolveAll(Stream.concat(excluded.stream(), Stream.of(managed)));
    this.open = resolveAll(OPEN_FOLDERS.stream().map(managed::resolve));
    this.limit = null;
  }

  private AllowedRoots(AllowedRoots all, List<Location> limit) {
    this.allowed = all.allowed;
    this.excluded = all.excluded;
    this.open = all.open;
    this.limit = resolveAll(limit.stream());
  }

  /** What these roots allow, as far as it lies under {@code limit} too. */
  public AllowedRoots within(List<Location> limit) {
    return new AllowedRoots(this, limit);
  }

  /**
   * Returns the location with its links and {@code ..} resolved, which is the one to use from then
   * on. It need not exist.
   */
  public Location check(Location location) {
    Location real = resolve(location);
    if (limit != null && !isUnder(limit, real)) {
      throw denied(
          "This token may name only its own uploads and the --sources it was given, not "
              + location);
    }
    if (allowsResolved(real)) {
      return real;
    }
    if (isUnder(excluded, real)) {
      throw denied("The server keeps its own data here, so it cannot be used: " + location);
    }
    throw denied(
        "Outside the allowed roots; start the server with --allow %s to use %s"
            .formatted(rootToAllow(real), location));
  }

  public boolean allows(Location location) {
    Location real = resolve(location);
    return (limit == null || isUnder(limit, real)) && allowsResolved(real);
  }

  private boolean allowsResolved(Location real) {
    return isUnder(open, real) || (isUnder(allowed, real) && !isUnder(excluded, real));
  }

  private static boolean isUnder(List<Location> roots, Location location) {
    return roots.stream().anyMatch(root -> contains(root, location));
  }

  private static boolean contains(Location root, Location location) {
    return switch (location) {
      case Location.File(Path path) ->
          root instanceof Location.File(Path folder) && path.startsWith(folder);
      case Location.S3 object ->
          root instanceof Location.S3 prefix
              && prefix.bucket().equals(object.bucket())
              && object.folderKey().startsWith(prefix.folderKey());
    };
  }

  private static String rootToAllow(Location location) {
    return switch (location) {
      case Location.File(Path path) ->
          String.valueOf(Files.isDirectory(path) ? path : path.getParent());
      case Location.S3(String bucket, String key) ->
          new Location.S3(bucket, key.substring(0, key.lastIndexOf('/') + 1)).toString();
    };
  }

  private static List<Location> resolveAll(Stream<Location> roots) {
    return roots.map(AllowedRoots::resolve).toList();
  }

  /** The location without links and {@code ..}, whether or not it is allowed. */
  public static Location resolve(Location location) {
    return switch (location) {
      case Location.File(Path path) -> new Location.File(realPath(path));
      case Location.S3(String _, String key) -> {
        // S3 takes these literally, but servers that imitate it over a disk may resolve them.
        String padded = "/" + key + "/";
        if (padded.contains("/../") || padded.contains("/./") || ("/" + key).contains("//")) {
          throw denied("A key may not have an empty, \".\" or \"..\" part: " + location);
        }
        yield location;
      }
    };
  }

  /** Resolves name by name once a part is missing, so that a later link is still followed. */
  private static Path realPath(Path path) {
    try {
      return path.toRealPath();
    } catch (IOException missing) {
      Path real = requireNonNull(path.getRoot());
      for (Path name : path) {
        real = real.resolve(name).normalize();
        if (Files.isSymbolicLink(real)) {
          real = linkTarget(real);
        }
      }
      return real;
    }
  }

  private static Path linkTarget(Path link) {
    try {
      return link.toRealPath();
    } catch (IOException e) {
      throw new ReelhouseException(
          ErrorCode.NOT_FOUND, "A symbolic link leads nowhere: " + new Location.File(link), e);
    }
  }

  private static ReelhouseException denied(String message) {
    return new ReelhouseException(ErrorCode.PERMISSION_DENIED, message);
  }
}
