package dev.reelhouse.cli.serve;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.TokenKeys;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Where a command finds the keys that sign tokens. */
final class KeyOptions {
  @Option(
      names = "--data-dir",
      paramLabel = "DIR",
      description = "The data folder of `serve --auth` (default: ${DEFAULT-VALUE}).")
  Path dataDir = Path.of(DataFolder.DEFAULT);

  @Option(
      names = "--key-file",
      paramLabel = "FILE",
      description = "The key file of a gateway that runs on its own, in place of --data-dir.")
  @Nullable Path keyFile;

  TokenKeys keys() {
    TokenKeys keys = keyFile == null ? TokenKeys.inDataDir(dataDir) : new TokenKeys(keyFile);
    if (!Files.exists(keys.file())) {
      throw ReelhouseException.notFound(
          "There are no token keys; `serve --auth` makes them in its --data-dir: " + keys.file());
    }
    return keys;
  }
}
