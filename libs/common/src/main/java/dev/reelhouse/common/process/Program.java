package dev.reelhouse.common.process;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A program that may or may not be installed. It is looked for at each use, so installing it needs
 * no restart.
 *
 * @param name what messages call it, and its name on {@code PATH}
 * @param configuredPath where a setting says that it is, or null to look on {@code PATH}
 * @param installHint a sentence that says what to install, and which setting gives its path
 */
public record Program(String name, @Nullable Path configuredPath, String installHint) {
  public Optional<Path> find() {
    Stream<Path> candidates =
        configuredPath != null
            ? Stream.of(configuredPath)
            : Pattern.compile(File.pathSeparator)
                .splitAsStream(System.getenv().getOrDefault("PATH", ""))
                .filter(folder -> !folder.isEmpty())
                .map(folder -> Path.of(folder, name));
    return candidates
        .filter(path -> Files.isRegularFile(path) && Files.isExecutable(path))
        .map(Path::toAbsolutePath)
        .findFirst();
  }

  /** The program's path, or a failure that says what to install. */
  public Path require() {
    return find()
        .orElseThrow(
            () ->
                new ReelhouseException(
                    ErrorCode.FAILED_PRECONDITION,
                    "The program '%s' was not found %s. %s"
                        .formatted(
                            name,
                            configuredPath == null ? "on PATH" : "at " + configuredPath,
                            installHint)));
  }
}
