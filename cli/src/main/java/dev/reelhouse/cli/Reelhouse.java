package dev.reelhouse.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.cli.access.AuditCommand;
import dev.reelhouse.cli.access.TokensCommand;
import dev.reelhouse.cli.catalog.CreateCommand;
import dev.reelhouse.cli.catalog.InfoCommand;
import dev.reelhouse.cli.catalog.InspectCommand;
import dev.reelhouse.cli.catalog.LsCommand;
import dev.reelhouse.cli.catalog.OpenCommand;
import dev.reelhouse.cli.catalog.RmCommand;
import dev.reelhouse.cli.catalog.SegmentsCommand;
import dev.reelhouse.cli.catalog.TasksCommand;
import dev.reelhouse.cli.deploy.SyncingProxyCommand;
import dev.reelhouse.cli.export.ExportCommand;
import dev.reelhouse.cli.output.ExitCodes;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.relay.RelayCommand;
import dev.reelhouse.cli.rows.GcCommand;
import dev.reelhouse.cli.rows.OptimizeCommand;
import dev.reelhouse.cli.rows.QueryCommand;
import dev.reelhouse.cli.rows.StatsCommand;
import dev.reelhouse.cli.search.IndexCommand;
import dev.reelhouse.cli.search.SearchCommand;
import dev.reelhouse.cli.serve.KeysCommand;
import dev.reelhouse.cli.serve.ServeCommand;
import dev.reelhouse.cli.serve.ServiceCommand;
import dev.reelhouse.cli.serve.TokenCommand;
import dev.reelhouse.cli.signals.CheckCommand;
import dev.reelhouse.cli.signals.FindCommand;
import dev.reelhouse.cli.signals.LabelCommand;
import dev.reelhouse.cli.sources.RefreshCommand;
import dev.reelhouse.cli.sources.RegisterCommand;
import dev.reelhouse.cli.sources.UnregisterCommand;
import dev.reelhouse.cli.sources.WatchCommand;
import dev.reelhouse.cli.space.DuCommand;
import dev.reelhouse.cli.space.EraseCommand;
import dev.reelhouse.cli.space.UploadsCommand;
import dev.reelhouse.cli.upload.UploadCommand;
import dev.reelhouse.cli.versions.DiffCommand;
import dev.reelhouse.cli.versions.ForkCommand;
import dev.reelhouse.cli.versions.LogCommand;
import dev.reelhouse.cli.versions.MaintainCommand;
import dev.reelhouse.cli.versions.RestoreCommand;
import dev.reelhouse.cli.versions.VerifyCommand;
import dev.reelhouse.gateway.server.PublicServer;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintWriter;
import java.util.HashMap;
import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.UsageMessageSpec;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.UnmatchedArgumentException;

/**
 * The root of the commands. A mistake gets one line, and only a bug gets a stack trace. A command's
 * {@code footer} is its examples.
 */
@Command(
    name = "reelhouse",
    description = "A catalog and query server for Rerun recordings.",
    mixinStandardHelpOptions = true,
    scope = ScopeType.INHERIT,
    sortOptions = false,
    abbreviateSynopsis = true,
    usageHelpWidth = 100,
    versionProvider = Reelhouse.Version.class)
public final class Reelhouse {
  private static final List<Class<?>> COMMANDS =
      List.of(
          ServeCommand.class,
          ServiceCommand.class,
          LsCommand.class,
          InfoCommand.class,
          CreateCommand.class,
          RmCommand.class,
          RegisterCommand.class,
          UploadCommand.class,
          RelayCommand.class,
          UnregisterCommand.class,
          EraseCommand.class,
          SegmentsCommand.class,
          TasksCommand.class,
          OpenCommand.class,
          InspectCommand.class,
          QueryCommand.class,
          ExportCommand.class,
          FindCommand.class,
          CheckCommand.class,
          LabelCommand.class,
          StatsCommand.class,
          OptimizeCommand.class,
          GcCommand.class,
          IndexCommand.class,
          SearchCommand.class,
          LogCommand.class,
          DiffCommand.class,
          RestoreCommand.class,
          ForkCommand.class,
          WatchCommand.class,
          RefreshCommand.class,
          MaintainCommand.class,
          VerifyCommand.class,
          DuCommand.class,
          UploadsCommand.class,
          TokenCommand.class,
          TokensCommand.class,
          KeysCommand.class,
          AuditCommand.class,
          SyncingProxyCommand.class,
          CompletionCommand.class);

  private Reelhouse() {}

  public static void main(String[] args) {
    // System.out would hide a closed pipe.
    var out = new PrintWriter(new FileOutputStream(FileDescriptor.out), true, UTF_8);
    System.exit(commandLine(args).setOut(out).execute(args));
  }

  /** Reading every command is slow, so it reads only one if that will do. */
  public static CommandLine commandLine(String... args) {
    CommandLine root = new CommandLine(new Reelhouse());
    List<Class<?>> named =
        COMMANDS.stream()
            .filter(
                type -> args.length > 0 && type.getAnnotation(Command.class).name().equals(args[0]))
            .filter(type -> type != CompletionCommand.class)
            .toList();
    (named.isEmpty() ? COMMANDS : named).forEach(root::addSubcommand);
    root.getSubcommands().values().forEach(Reelhouse::headExamples);
    var sections = new HashMap<>(root.getHelpSectionMap());
    sections.remove(UsageMessageSpec.SECTION_KEY_COMMAND_LIST_HEADING);
    sections.put(UsageMessageSpec.SECTION_KEY_COMMAND_LIST, CommandGroups::render);
    root.getCommandSpec().usageMessage().sectionMap(sections);
    return root.setExpandAtFiles(false)
        .setCaseInsensitiveEnumValuesAllowed(true)
        .setParameterExceptionHandler((failure, _) -> reportUsage(failure))
        .setExecutionExceptionHandler((failure, command, _) -> report(failure, command));
  }

  private static void headExamples(CommandLine command) {
    command.getCommandSpec().usageMessage().footerHeading("%nExamples:%n");
    command.getSubcommands().values().forEach(Reelhouse::headExamples);
  }

  private static int reportUsage(ParameterException failure) {
    CommandLine command = failure.getCommandLine();
    if (command.getParseResult() != null && command.getParseResult().originalArgs().isEmpty()) {
      command.usage(command.getErr());
    } else {
      String name = command.getCommandSpec().qualifiedName();
      command
          .getErr()
          .printf(
              "reelhouse: %s (see %s --help)%n",
              Output.harmless(String.valueOf(failure.getMessage())), name);
      UnmatchedArgumentException.printSuggestions(failure, command.getErr());
    }
    return CommandLine.ExitCode.USAGE;
  }

  private static int report(Exception failure, CommandLine command) {
    if (failure instanceof Output.Closed) {
      return ExitCodes.FAILED;
    }
    Mistakes.describe(failure)
        .ifPresentOrElse(
            line -> command.getErr().println("reelhouse: " + Output.harmless(line)),
            () -> failure.printStackTrace(command.getErr()));
    return ExitCodes.of(failure);
  }

  static final class Version implements CommandLine.IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"reelhouse " + PublicServer.VERSION};
    }
  }
}
