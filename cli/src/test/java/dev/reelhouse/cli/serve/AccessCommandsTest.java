package dev.reelhouse.cli.serve;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.cli.Reelhouse;
import dev.reelhouse.gateway.access.TokenKeys;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import picocli.CommandLine;

/** tests/test_tokens.py uses these commands against a running server. */
class AccessCommandsTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "127.0.0.1, '', false",
    "localhost, '', false",
    "127.0.0.1, --auth, true",
    "0.0.0.0, '', true",
    "::, '', true",
    "0.0.0.0, --no-auth, false"
  })
  void anyAddressButLoopbackRequiresTokens(String host, String flag, boolean expected) {
    String[] flags = flag.isEmpty() ? new String[0] : new String[] {flag};

    assertThat(CommandLine.populateCommand(new AccessOptions(), flags).requiresTokens(host))
        .isEqualTo(expected);
  }

  @ParameterizedTest
  @CsvSource({
    "--host=h --permissions=write, --permissions",
    "--host=h:51234 --permissions=read, --host",
    "--host=h --permissions=read --expires=30, --expires",
    "--host=h --permissions=read --entries=, not empty",
    "--host=h --permissions=read --sources=/data, --entries",
    "--host=h --permissions=read --key-file=nowhere, serve --auth"
  })
  void aMistakeGivesNoToken(String flags, String expected) {
    TokenKeys.inDataDir(folder).createIfMissing();
    StringWriter out = new StringWriter();
    StringWriter errors = new StringWriter();
    String[] args =
        Stream.concat(Stream.of("token", "--data-dir=" + folder), Stream.of(flags.split(" ")))
            .toArray(String[]::new);

    int status =
        Reelhouse.commandLine()
            .setOut(new PrintWriter(out, true))
            .setErr(new PrintWriter(errors, true))
            .execute(args);

    assertThat(status).isNotZero();
    assertThat(errors.toString()).contains(expected);
    assertThat(out.toString()).isEmpty();
  }
}
