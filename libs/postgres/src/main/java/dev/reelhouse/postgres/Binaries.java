package dev.reelhouse.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.List;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;
import org.tukaani.xz.XZInputStream;

/** PostgreSQL's programs, unpacked once from the class path into the user's cache folder. */
final class Binaries {
  private final Path home;

  private Binaries(Path home) {
    this.home = home;
  }

  static Binaries install() throws IOException {
    String system = isMac() ? "darwin" : "linux";
    String arch = System.getProperty("os.arch").equals("aarch64") ? "arm_64" : "x86_64";
    String name = "postgres-" + system + "-" + arch;
    URL archive = Binaries.class.getResource("/" + name + ".txz");
    if (archive == null) {
      throw new IOException("this build has no " + name);
    }
    long checksum = ((JarURLConnection) archive.openConnection()).getJarEntry().getCrc();
    Path home = cacheFolder().resolve(name + "-" + Long.toHexString(checksum));
    if (!Files.isDirectory(home)) {
      Path partial = Files.createTempDirectory(Files.createDirectories(cacheFolder()), "partial");
      try {
        unpack(archive, partial);
        Files.move(partial, home, StandardCopyOption.ATOMIC_MOVE);
      } catch (IOException e) {
        deleteTree(partial);
        // Another process may have been quicker.
        if (!Files.isDirectory(home)) {
          throw e;
        }
      }
    }
    return new Binaries(home);
  }

  static boolean isMac() {
    return System.getProperty("os.name").startsWith("Mac");
  }

  private static Path cacheFolder() {
    String chosen = System.getenv().getOrDefault("REELHOUSE_START_CACHE", "");
    if (!chosen.isEmpty()) {
      return Path.of(chosen).toAbsolutePath();
    }
    String cache = System.getenv().getOrDefault("XDG_CACHE_HOME", "");
    String home = System.getenv().getOrDefault("HOME", System.getProperty("user.home"));
    return (cache.isEmpty() ? Path.of(home, ".cache") : Path.of(cache))
        .resolve("reelhouse")
        .toAbsolutePath();
  }

  private static void unpack(URL archive, Path folder) throws IOException {
    try (var tar =
        new TarArchiveInputStream(
            new XZInputStream(new BufferedInputStream(archive.openStream())))) {
      for (TarArchiveEntry entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
        Path path = entry.resolveIn(folder);
        MoreFiles.createParentDirectories(path);
        if (entry.isSymbolicLink()) {
          Files.createSymbolicLink(path, Path.of(entry.getLinkName()));
        } else if (entry.isLink()) {
          Files.createLink(path, folder.resolve(entry.getLinkName()));
        } else if (entry.isFile()) {
          Files.copy(tar, path);
          path.toFile().setExecutable((entry.getMode() & 0100) != 0);
        }
      }
    }
  }

  static void deleteTree(Path folder) throws IOException {
    if (Files.exists(folder)) {
      MoreFiles.deleteRecursively(folder, RecursiveDeleteOption.ALLOW_INSECURE);
    }
  }

  /** Whether the program at a real path is one of these. */
  boolean has(String command) throws IOException {
    return command.startsWith(home.toRealPath() + "/");
  }

  /** Runs a program in {@code folder}, and throws what it printed if it fails. */
  void run(Path folder, String program, String... arguments) throws IOException {
    List<String> command = new ArrayList<>();
    if (System.getProperty("user.name").equals("root")) {
      // PostgreSQL refuses to run as root. In a user namespace it sees itself as nobody.
      command.addAll(List.of("unshare", "-U"));
    }
    command.add(home.resolve("bin").resolve(program).toString());
    command.addAll(List.of(arguments));
    ProcessBuilder builder =
        new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true);
    builder.environment().keySet().removeIf(name -> name.startsWith("PG"));
    builder.environment().put("LC_ALL", "C");
    Process process = builder.start();
    process.getOutputStream().close();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8).strip();
    if (process.onExit().join().exitValue() != 0) {
      throw new IOException(
          output.startsWith("unshare:")
              ? "it cannot run as root here, so start Reelhouse as another user (" + output + ")"
              : output);
    }
  }
}
