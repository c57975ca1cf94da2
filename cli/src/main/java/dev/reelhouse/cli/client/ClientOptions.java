package dev.reelhouse.cli.client;

import dev.reelhouse.cli.output.Output;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The flags of every command that calls a server. */
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class ClientOptions {
  @Spec(Spec.Target.MIXEE)
  CommandSpec spec;

  @Option(
      names = "--url",
      paramLabel = "URL",
      defaultValue = "${env:REELHOUSE_URL:-" + ServerUrl.DEFAULT + "}",
      description = "The server (default: $REELHOUSE_URL, or " + ServerUrl.DEFAULT + ").")
  String url;

  @Option(
      names = "--token",
      paramLabel = "TOKEN",
      defaultValue = "",
      description = "The token to send (default: $RERUN_DB_TOKEN, or $REDAP_TOKEN).")
  String token;

  @Option(
      names = "--tls-ca",
      paramLabel = "FILE",
      description = "Trust the certificates in this PEM file, in place of the JDK's.")
  @Nullable Path trusted;

  @Option(names = "--json", description = "Print one JSON object per line.")
  public boolean json;

  public Client connect() {
    return new Client(ServerUrl.parse(url), token(), trusted);
  }

  /** The variables are those of the SDK, in its order. An empty one counts as unset. */
  private String token() {
    return Stream.of(token, System.getenv("RERUN_DB_TOKEN"), System.getenv("REDAP_TOKEN"))
        .filter(given -> given != null && !given.isBlank())
        .findFirst()
        .map(String::strip)
        .orElse("");
  }

  public Output output() {
    return new Output(spec.commandLine().getOut(), json);
  }
}
