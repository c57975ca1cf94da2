package dev.reelhouse.cli.export;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.SegmentOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Writes a dataset into a folder on this machine. */
@Command(
    name = "export",
    description = {
      "Write a dataset into a folder on this machine.",
      "To resume, give the same command again."
    },
    footer = {
      "  reelhouse export droid out --format rrd --where 'property:run:score >= 9'",
      "  reelhouse export droid out --format parquet --curation train",
      "  reelhouse export so101 out --format lerobot",
      "  reelhouse export bags out --format lerobot --fps 30 --camera top=/cam"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class ExportCommand implements Runnable {
  enum ExportFormat {
    RRD,
    PARQUET,
    LEROBOT
  }

  @Mixin SegmentOptions segments;

  @Parameters(index = "1", paramLabel = "DIR", description = "A new or empty folder.")
  Path directory;

  @Option(
      names = "--format",
      required = true,
      paramLabel = "FORMAT",
      description = "rrd, parquet or lerobot.")
  ExportFormat format;

  @Option(names = "--revision", paramLabel = "N", description = "Read the dataset as it was then.")
  @Nullable Long revision;

  @Option(names = "--curation", paramLabel = "TAG", description = "Only this curation's spans.")
  @Nullable String curation;

  @Option(
      names = "--file-size",
      paramLabel = "MB",
      description =
          "For parquet and lerobot: start new files after about this much (default: 200).")
  double fileMegabytes = 200;

  @Option(names = "--no-assets", description = "For rrd: do not add the assets to each file.")
  boolean withoutAssets;

  @Mixin LeRobotOptions mapping;
  @Mixin ClientOptions options;

  @Override
  public void run() {
    if (!(fileMegabytes > 0)) {
      throw ReelhouseException.invalid("--file-size must be above 0");
    }
    if (format != ExportFormat.LEROBOT && !mapping.given().isEmpty()) {
      throw ReelhouseException.invalid(
          "--%s applies only to --format lerobot"
              .formatted(mapping.given().keySet().iterator().next()));
    }
    Map<String, @Nullable Object> request =
        segments.command(
            "revision", revision, "curation", curation, "format", format, "size", fileMegabytes);
    request.putAll(mapping.given());
    if (withoutAssets) {
      request.put("no_assets", true);
    }
    try (Client client = options.connect();
        ExportFolder folder = new ExportFolder(directory, request)) {
      Map<String, @Nullable Object> choice = segments.command("revision", revision);
      choice.putAll(folder.pin());
      ExportSource source = new ExportSource(client, choice, curation);
      List<String> warnings = folder.isComplete() ? List.of() : write(client, source, folder);
      warnings.forEach(warning -> System.err.println(Output.harmless(warning)));
      if (source.hasLiveParts) {
        System.err.println("Live parts that are not yet compacted were left out");
      }
      options
          .output()
          .result(
              "%s has %s of revision %d"
                  .formatted(
                      directory, Output.count(source.segments.size(), "segment"), source.revision),
              Output.row(
                  "directory", directory.toString(),
                  "segments", source.segments.size(),
                  "revision", source.revision));
    } catch (IOException | UncheckedIOException e) {
      throw new ReelhouseException(
          ErrorCode.STORAGE_FAILURE, "Cannot write " + directory + ": " + e, e);
    }
  }

  private List<String> write(Client client, ExportSource source, ExportFolder folder)
      throws IOException {
    long fileBytes = (long) (fileMegabytes * 1e6);
    // A wrong mapping must fail before the folder is tied to this command.
    LeRobotMapping features =
        format == ExportFormat.LEROBOT ? new LeRobotMapping(source, mapping) : null;
    folder.start(source);
    List<String> warnings = List.of();
    try (ProgressBar bar = TaskProgress.bar(options, "Exporting")) {
      bar.maxHint(source.segments.size());
      if (features != null) {
        warnings = new LeRobotExport(source, features, folder, fileBytes).write(bar);
      } else if (format == ExportFormat.PARQUET) {
        warnings = new ParquetExport(source, folder, fileBytes).write(bar);
      } else {
        var assets = withoutAssets ? null : new ExportAssets(client, Tuid.parse(source.datasetId));
        new RrdExport(source, assets, folder).write(bar);
      }
    }
    if (format != ExportFormat.LEROBOT) {
      new SpanExport(source, folder).write();
    }
    folder.complete();
    return warnings;
  }
}
