package dev.reelhouse.cli.space;

import com.google.common.collect.ImmutableList;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.output.Output.Bytes;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.space.SpaceServiceGrpc;
import dev.reelhouse.proto.space.UploadSelection;
import dev.reelhouse.proto.space.UploadedFile;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.convert.DurationStyle;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Lists uploads, and removes those that nothing uses. */
@Command(
    name = "uploads",
    description = "List uploaded files and what uses them, or remove those that nothing uses.",
    footer = {
      "  reelhouse uploads --unused",
      "  reelhouse uploads --remove",
      "  reelhouse uploads scratch/ --remove --older-than 0s"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class UploadsCommand implements Runnable {
  @Parameters(paramLabel = "PREFIX", arity = "0..1", description = "Only keys that start so.")
  String prefix = "";

  @Option(
      names = "--unused",
      description = "Only those that no kept revision, table, watch or pending task uses.")
  boolean unused;

  @Option(names = "--remove", description = "Delete the unused ones. This cannot be undone.")
  boolean remove;

  @Option(
      names = "--older-than",
      paramLabel = "AGE",
      description = "Only those uploaded this long ago, such as 12h. With --remove: 1d by default.")
  @Nullable String olderThan;

  @Mixin ClientOptions options;

  @Override
  public void run() {
    var selection = UploadSelection.newBuilder().setKeyPrefix(prefix).setOnlyUnused(unused);
    if (olderThan != null) {
      selection.setMinAgeSeconds(parseAge(olderThan).toSeconds());
    }
    List<UploadedFile> files;
    try (Client client = options.connect()) {
      var server = SpaceServiceGrpc.newBlockingStub(client.channel());
      files =
          ImmutableList.copyOf(
              remove
                  ? server.removeUnusedUploads(selection.build())
                  : server.listUploads(selection.build()));
    }
    Output output = options.output();
    output.table(files.stream().map(UploadsCommand::describe).toList());
    if (remove) {
      output.note(
          "Removed %s. Those newer than %s stay (see --older-than)"
              .formatted(summarize(files), olderThan == null ? "1d" : olderThan));
    } else {
      output.note(
          "%s. Unused: %s"
              .formatted(
                  summarize(files), summarize(files.stream().filter(f -> !f.getUsed()).toList())));
    }
  }

  /** A bare number is refused: it would be read as milliseconds, where days may be meant. */
  private static Duration parseAge(String text) {
    if (!text.matches("\\d{1,9}[smhd]")) {
      throw ReelhouseException.invalid(
          "--older-than takes a number with s, m, h or d, such as 12h, not '" + text + "'");
    }
    return DurationStyle.SIMPLE.parse(text);
  }

  private static String summarize(List<UploadedFile> files) {
    Bytes size = new Bytes(files.stream().mapToLong(UploadedFile::getSizeBytes).sum());
    return "%s (%s)".formatted(Output.count(files.size(), "upload"), size);
  }

  private static Map<String, @Nullable Object> describe(UploadedFile file) {
    return Output.row(
        "key", file.getKey(),
        "size", new Bytes(file.getSizeBytes()),
        "uploaded", Instant.ofEpochSecond(file.getUploadedAt().getSeconds()),
        "used", file.getUsed(),
        "entries", file.getEntriesList());
  }
}
