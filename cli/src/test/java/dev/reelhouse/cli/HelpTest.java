package dev.reelhouse.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import picocli.CommandLine;

class HelpTest {
  /** A shell's word, or a redirection or the end of a substitution, which end the command. */
  private static final Pattern WORD = Pattern.compile("'[^']*'|\"[^\"]*\"|[<>|)].*|[^\\s)]+");

  @Test
  void everyCommandHasExamplesThatParse() {
    Reelhouse.commandLine().getSubcommands().values().forEach(HelpTest::check);
  }

  @Test
  void theHelpListsEveryCommandInAGroup() {
    String help = Reelhouse.commandLine().getUsageMessage();

    assertThat(help).containsPattern("Bring data in:\\R  create ");
    assertThat(
            help.substring(help.indexOf("Other:")).lines().filter(line -> line.matches("  \\w.*")))
        .hasSize(1);
  }

  private static void check(CommandLine command) {
    assertThat(command.getUsageMessage()).containsPattern("Examples:\\R.*reelhouse ");
    for (String example : command.getCommandSpec().usageMessage().footer()) {
      String[] args =
          WORD.matcher(example.substring(example.lastIndexOf("reelhouse ")))
              .results()
              .skip(1)
              .map(word -> word.group())
              .filter(word -> !word.matches("[<>|)].*"))
              .map(word -> word.replaceAll("^['\"]|['\"]$", ""))
              .toArray(String[]::new);
      assertThat(Reelhouse.commandLine(args).parseArgs(args).asCommandLineList())
          .extracting(CommandLine::getCommandName)
          .contains(command.getCommandName());
    }
    command.getSubcommands().values().forEach(HelpTest::check);
  }
}
