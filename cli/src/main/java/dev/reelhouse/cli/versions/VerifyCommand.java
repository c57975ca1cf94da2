package dev.reelhouse.cli.versions;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.ExitCodes;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.versions.VerificationReport;
import dev.reelhouse.proto.versions.VerifyStorageRequest;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Checks that the catalog and storage agree. */
@Command(
    name = "verify",
    description = "Check that the files which the catalog names are there, unchanged.",
    footer = {"  reelhouse verify", "  reelhouse verify episodes --json"})
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class VerifyCommand implements Callable<Integer> {
  @Mixin ClientOptions options;

  @Parameters(
      arity = "0..1",
      paramLabel = "ENTRY",
      description = "A dataset or a table (default: everything).")
  String entry = "";

  @Option(
      names = "--full",
      description = "Read every chunk of the recordings too, and compare it with its checksum.")
  boolean full;

  @Override
  public Integer call() {
    try (Client client = options.connect()) {
      VerificationReport report =
          TaskProgress.during(
              client,
              options,
              "Verifying",
              () ->
                  client
                      .versions()
                      .verifyStorage(
                          VerifyStorageRequest.newBuilder().setEntry(entry).setFull(full).build()));
      Output output = options.output();
      report.getProblemsList().forEach(output::note);
      report.getNotesList().forEach(note -> output.note("Note: " + note));
      output.result(
          "Checked datasets: %d, layers: %d, managed files: %d, tables: %d. Problems: %d"
              .formatted(
                  report.getDatasets(),
                  report.getLayers(),
                  report.getManagedFiles(),
                  report.getTables(),
                  report.getProblemCount()),
          Output.row(
              "datasets", report.getDatasets(),
              "layers", report.getLayers(),
              "managed_files", report.getManagedFiles(),
              "tables", report.getTables(),
              "problem_count", report.getProblemCount(),
              "problems", report.getProblemsList(),
              "notes", report.getNotesList()));
      return report.getProblemCount() == 0 ? 0 : ExitCodes.FAILED;
    }
  }
}
