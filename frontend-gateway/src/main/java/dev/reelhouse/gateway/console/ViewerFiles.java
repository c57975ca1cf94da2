package dev.reelhouse.gateway.console;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import dev.reelhouse.service.StorageSettings;
import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.net.URLConnection;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.time.Clock;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.stereotype.Component;

/**
 * The stock web viewer, which is built into the {@code rerun} program. The program gives it out
 * only over HTTP, so it runs once, on loopback, while the files are copied to the cache folder.
 */
@Component
final class ViewerFiles {
  static final List<String> NAMES = List.of("re_viewer.js", "re_viewer_bg.wasm");

  private static final Duration TIME_LIMIT = Duration.ofMinutes(1);
  private static final Duration POLL = Duration.ofMillis(20);
  private static final Pattern ADDRESS =
      Pattern.compile("web-viewer at (http://127\\.0\\.0\\.1:\\d+)\\D");

  /** The files need no token, so a program that fails is not started again for each request. */
  private static final Duration REST_AFTER_FAILURE = Duration.ofSeconds(10);

  private final Program program;
  private final Path folder;
  private final Clock clock;
  private @Nullable FileTime copiedVersion;
  private @Nullable ReelhouseException failure;
  private Instant nextTry = Instant.MIN;

  ViewerFiles(
      @Value("${reelhouse.rerun.path:}") String path, StorageSettings storage, Clock clock) {
    this.clock = clock;
    folder = storage.cacheDir().resolve("viewer");
    program =
        new Program(
            "rerun",
            path.isEmpty() ? null : Path.of(path),
            "It holds the viewer. Install it on the server with `pip install rerun-sdk`, or give"
                + " its path in REELHOUSE_RERUN_PATH");
  }

  /** One of {@link #NAMES}. It is copied again after the program has been upgraded. */
  synchronized Path get(String name) {
    Path executable = program.require();
    if (failure != null && clock.instant().isBefore(nextTry)) {
      throw failure;
    }
    try {
      FileTime version = Files.getLastModifiedTime(executable);
      if (!version.equals(copiedVersion) || !Files.exists(folder.resolve(name))) {
        copy(version);
        copiedVersion = version;
      }
      return folder.resolve(name);
    } catch (IOException | ReelhouseException e) {
      nextTry = clock.instant().plus(REST_AFTER_FAILURE);
      failure =
          new ReelhouseException(
              ErrorCode.FAILED_PRECONDITION,
              "The viewer cannot be taken from the program 'rerun': " + e.getMessage(),
              e);
      throw failure;
    }
  }

  private void copy(FileTime version) throws IOException {
    Files.createDirectories(folder);
    try (ChildProcess rerun =
        ChildProcess.of(program)
            .arguments("--serve-web", "--bind", "127.0.0.1")
            .arguments("--port", "0", "--web-viewer-port", "0")
            // The program sends no usage data when this is set.
            .environment("CI", "true")
            .environment("RUST_LOG", "info")
            .environment("NO_COLOR", "1")
            .timeLimit(TIME_LIMIT)
            .start()) {
      String address = awaitAddress(rerun);
      for (String name : NAMES) {
        Path partial = folder.resolve(name + ".partial");
        URLConnection file =
            URI.create(address + "/" + name).toURL().openConnection(Proxy.NO_PROXY);
        try (InputStream bytes = file.getInputStream()) {
          Files.copy(bytes, partial, StandardCopyOption.REPLACE_EXISTING);
        }
        // Browsers then keep their copy across restarts of the server.
        Files.setLastModifiedTime(partial, version);
        Files.move(partial, folder.resolve(name), StandardCopyOption.ATOMIC_MOVE);
      }
    }
  }

  private static String awaitAddress(ChildProcess rerun) throws IOException {
    while (rerun.isAlive()) {
      Matcher address = ADDRESS.matcher(rerun.stderrTail());
      if (address.find()) {
        return address.group(1);
      }
      try {
        Thread.sleep(POLL);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new IOException("the wait for it was interrupted", e);
      }
    }
    rerun.await();
    throw new IOException("it ended without serving a viewer");
  }
}
