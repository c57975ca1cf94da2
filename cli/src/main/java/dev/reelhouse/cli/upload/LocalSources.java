package dev.reelhouse.cli.upload;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.sources.UnusableFiles;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.FileSystemLoopException;
import java.nio.file.FileVisitOption;
import java.nio.file.FileVisitResult;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Picks the files to send. The server then decides how those that are not RRD form sources. */
final class LocalSources {
  private static final Pattern BAG_PART = Pattern.compile(".*_\\d+\\.mcap");
  private static final List<String> LEROBOT_FOLDERS = List.of("meta", "data", "videos", "images");

  /**
   * A file to send.
   *
   * @param given the file or folder of the command line that led to it
   * @param group files of one group are of no use without each other
   */
  record Entry(Path path, long size, Path given, Path group) {
    boolean isRrd() {
      return hasExtension(path, ".rrd");
    }
  }

  private final Map<Path, Entry> entries = new TreeMap<>();
  private final Set<Path> entered = new HashSet<>();
  private final UnusableFiles others = new UnusableFiles();
  private final BiConsumer<Path, String> failures;

  /** {@code failures} hears of each group that cannot be sent, with the reason. */
  LocalSources(List<Path> paths, BiConsumer<Path, String> failures) {
    this.failures = failures;
    for (Path path : paths) {
      if (!Files.exists(path)) {
        throw ReelhouseException.notFound("No such file or folder: " + path);
      }
    }
    List<Path> files = new ArrayList<>();
    for (Path path : paths) {
      try {
        if (Files.isDirectory(path)) {
          walk(path.toRealPath());
        } else {
          // A link's own name tells the format.
          Path folder = requireNonNull(path.toAbsolutePath().getParent()).toRealPath();
          files.add(folder.resolve(path.getFileName()));
        }
      } catch (IOException e) {
        fail(path, path, e);
      }
    }
    files.stream().filter(file -> !entries.containsKey(file)).forEach(this::addNamed);
  }

  List<Entry> entries() {
    return List.copyOf(entries.values());
  }

  UnusableFiles others() {
    return others;
  }

  private void addNamed(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      if (hasExtension(file, ".rrd") || hasExtension(file, ".mcap")) {
        entries.put(file, new Entry(file, Files.size(file), file, file));
      } else {
        String why =
            UnusableFiles.explain(file.toString(), in.readNBytes(UnusableFiles.START_BYTES))
                .orElse("its name ends neither in .rrd nor in .mcap");
        failures.accept(file, "The file cannot be used, because " + why + ": " + file);
      }
    } catch (IOException e) {
      fail(file, file, e);
    }
  }

  private void walk(Path given) throws IOException {
    Files.walkFileTree(
        given,
        Set.of(FileVisitOption.FOLLOW_LINKS),
        Integer.MAX_VALUE,
        new SimpleFileVisitor<>() {
          private @Nullable Path leRobot;

          @Override
          public FileVisitResult preVisitDirectory(Path folder, BasicFileAttributes attributes)
              throws IOException {
            if ((isHidden(folder) && !folder.equals(given)) || !entered.add(folder.toRealPath())) {
              return FileVisitResult.SKIP_SUBTREE;
            }
            if (leRobot == null && Files.exists(folder.resolve("meta/info.json"))) {
              leRobot = folder;
            }
            return FileVisitResult.CONTINUE;
          }

          @Override
          public FileVisitResult postVisitDirectory(Path folder, @Nullable IOException e) {
            if (e != null) {
              visitFileFailed(folder, e);
            }
            leRobot = folder.equals(leRobot) ? null : leRobot;
            return FileVisitResult.CONTINUE;
          }

          @Override
          public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
            if (isHidden(file) || attributes.isOther()) {
              return FileVisitResult.CONTINUE;
            }
            if (groupOf(file, leRobot) instanceof Path group) {
              entries.put(file, new Entry(file, attributes.size(), given, group));
            } else {
              others.add(file.toString());
            }
            return FileVisitResult.CONTINUE;
          }

          @Override
          public FileVisitResult visitFileFailed(Path file, IOException e) {
            if (!(e instanceof FileSystemLoopException || isHidden(file))) {
              fail(leRobot == null ? file : leRobot, file, e);
            }
            return FileVisitResult.CONTINUE;
          }
        });
  }

  /** Null for a file that is not sent. */
  private static @Nullable Path groupOf(Path file, @Nullable Path leRobot) {
    Path folder = requireNonNull(file.getParent());
    String name = file.getFileName().toString();
    if (hasExtension(file, ".rrd")) {
      return file;
    }
    if (leRobot != null
        && LEROBOT_FOLDERS.stream().map(leRobot::resolve).anyMatch(file::startsWith)) {
      return leRobot;
    }
    if (hasExtension(file, ".mcap")) {
      boolean inBag =
          Files.exists(folder.resolve("metadata.yaml"))
              || (BAG_PART.matcher(name).matches()
                  && Files.exists(folder.resolve(folder.getFileName() + "_0.mcap")));
      return inBag ? folder : file;
    }
    return name.equals("metadata.yaml") && holdsMcap(folder) ? folder : null;
  }

  private static boolean holdsMcap(Path folder) {
    return Stream.ofNullable(folder.toFile().list())
        .flatMap(Stream::of)
        .anyMatch(name -> !name.startsWith(".") && name.toLowerCase(Locale.ROOT).endsWith(".mcap"));
  }

  private void fail(Path group, Path file, IOException cause) {
    failures.accept(group, LocalFile.unreadable(file, cause).getMessage());
  }

  private static boolean isHidden(Path path) {
    return String.valueOf(path.getFileName()).startsWith(".");
  }

  private static boolean hasExtension(Path file, String extension) {
    return file.toString().toLowerCase(Locale.ROOT).endsWith(extension);
  }
}
