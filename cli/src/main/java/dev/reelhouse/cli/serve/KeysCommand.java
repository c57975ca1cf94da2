package dev.reelhouse.cli.serve;

import dev.reelhouse.gateway.access.TokenKeys;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Changes the key file, which a running server follows. */
@Command(
    name = "keys",
    description = "List the ids of the keys that sign tokens, newest first, or change the keys.",
    footer = {"  reelhouse keys", "  reelhouse keys --rotate"},
    sortOptions = false)
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class KeysCommand implements Runnable {
  @Spec CommandSpec spec;
  @Mixin KeyOptions keyOptions;

  @Option(names = "--rotate", description = "Add a key for new tokens. Old tokens stay valid.")
  boolean rotate;

  @Option(
      names = "--retire",
      paramLabel = "ID",
      description = "Remove a key, and so end every token that it signed. Repeatable.")
  List<String> retire = new ArrayList<>();

  @Override
  public void run() {
    TokenKeys keys = keyOptions.keys();
    if (rotate) {
      keys.rotate();
    }
    retire.forEach(keys::retire);
    keys.ids().forEach(spec.commandLine().getOut()::println);
  }
}
