package dev.reelhouse.cli;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Help;

/** Lists the commands in {@code --help} by what a user wants to do. */
final class CommandGroups {
  private record Group(String heading, List<String> commands) {
    Group(String heading, String commands) {
      this(heading, List.of(commands.split(" ")));
    }
  }

  private static final List<Group> GROUPS =
      List.of(
          new Group("Run a server", "serve service tasks maintain verify du"),
          new Group("Bring data in", "create register upload watch refresh relay"),
          new Group("Look", "ls info segments open inspect query stats find search index"),
          new Group("Curate", "check label fork export log diff restore optimize gc"),
          new Group("Remove", "unregister rm erase uploads"),
          new Group("Control access", "token tokens keys audit"));

  private CommandGroups() {}

  static String render(Help help) {
    Map<String, Help> left = new LinkedHashMap<>(help.subcommands());
    StringBuilder text = new StringBuilder();
    for (Group group : GROUPS) {
      Map<String, Help> commands = new LinkedHashMap<>();
      group.commands.stream()
          .filter(left::containsKey)
          .forEach(name -> commands.put(name, left.remove(name)));
      text.append(section(help, group.heading, commands));
    }
    return text + section(help, "Other", left);
  }

  private static String section(Help help, String heading, Map<String, Help> commands) {
    return commands.isEmpty()
        ? ""
        : help.createHeading("%n%s:%n", heading) + help.commandList(commands);
  }
}
