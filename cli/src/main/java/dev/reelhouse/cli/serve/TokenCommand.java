package dev.reelhouse.cli.serve;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.IssuedTokens;
import dev.reelhouse.gateway.access.Permissions;
import dev.reelhouse.service.Scope;
import dev.reelhouse.storage.Location;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.springframework.boot.convert.DurationStyle;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** Signs a token. The server need not be running. */
@Command(
    name = "token",
    description = "Print a token for the Rerun SDK, the viewer and other clients.",
    footer = {
      "  reelhouse token --host 127.0.0.1 --permissions read-write",
      "  reelhouse token --host data.example.com --permissions read --entries 'team_*'"
    },
    sortOptions = false,
    sortSynopsis = false)
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class TokenCommand implements Runnable {
  private static final Pattern HOST = Pattern.compile("[\\w.-]+|\\[[\\p{XDigit}:.]+]");
  private static final Pattern LIFETIME = Pattern.compile("[1-9]\\d{0,4}[smhd]");

  @Spec CommandSpec spec;
  @Mixin KeyOptions keyOptions;

  @Option(
      names = "--host",
      required = true,
      paramLabel = "HOST",
      description = "The server's name as clients write it, without a port. Repeatable.")
  List<String> hosts;

  @Option(
      names = "--permissions",
      required = true,
      paramLabel = "read|read-write|send",
      description = "What the token may do. With send, only stream live data through a relay.")
  String permissions;

  @Option(
      names = "--entries",
      paramLabel = "GLOB",
      description = "Reach only the entries whose names match; * matches anything. Repeatable.")
  List<String> entries = new ArrayList<>();

  @Option(
      names = "--sources",
      paramLabel = "PATH_OR_URL",
      description =
          "With --entries: register from under this root too, not just its own uploads. Repeatable.")
  List<String> sources = new ArrayList<>();

  @Option(
      names = "--expires",
      paramLabel = "TIME",
      description = "How long the token lasts, in s, m, h or d (default: ${DEFAULT-VALUE}).")
  String expires = "30d";

  @Option(
      names = "--user",
      paramLabel = "NAME",
      description = "Whom the audit log names (default: your login name).")
  String user = System.getProperty("user.name");

  @Override
  public void run() {
    require(
        permissions.matches("read|read-write|send"),
        "--permissions must be read, read-write or send");
    require(
        LIFETIME.matcher(expires).matches(), "--expires must be a time such as 90m, 12h or 30d");
    require(!user.isBlank(), "--user must not be empty");
    require(
        hosts.stream().allMatch(HOST.asMatchPredicate()),
        "--host must be a name or an address, without a scheme, a port or a *");
    Scope scope =
        new Scope(
            entries.isEmpty() ? Scope.ALL.entries() : entries,
            sources.stream().map(Location::ofPathOrUrl).toList());
    require(sources.isEmpty() || scope.isLimited(), "--sources limits only a token with --entries");
    Instant now = Instant.now();
    Instant end = now.plus(DurationStyle.SIMPLE.parse(expires));
    Permissions granted =
        new Permissions(user, !permissions.equals("read"), scope, permissions.equals("send"));
    String token = keyOptions.keys().sign(granted, hosts, now, end);
    new IssuedTokens(keyOptions.keys()).add(token, granted);
    spec.commandLine().getOut().println(token);
  }

  private static void require(boolean condition, String mistake) {
    if (!condition) {
      throw ReelhouseException.invalid(mistake);
    }
  }
}
