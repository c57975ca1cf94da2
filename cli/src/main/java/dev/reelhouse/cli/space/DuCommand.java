package dev.reelhouse.cli.space;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.output.Output.Bytes;
import dev.reelhouse.proto.space.MeasureStorageRequest;
import dev.reelhouse.proto.space.SpaceServiceGrpc;
import dev.reelhouse.proto.space.StorageUsage;
import dev.reelhouse.proto.space.UsageRow;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Shows what managed storage holds. */
@Command(
    name = "du",
    description = "Show what managed storage holds, by entry and kind, and what can be freed.",
    footer = "  reelhouse du")
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class DuCommand implements Runnable {
  @Mixin ClientOptions options;

  @Override
  public void run() {
    StorageUsage usage;
    try (Client client = options.connect()) {
      usage =
          SpaceServiceGrpc.newBlockingStub(client.channel())
              .measureStorage(MeasureStorageRequest.getDefaultInstance());
    }
    Output output = options.output();
    output.table(usage.getRowsList().stream().map(DuCommand::describe).toList());
    Bytes total = new Bytes(usage.getTotalBytes());
    Bytes unused = new Bytes(usage.getUnusedBytes());
    Bytes due = new Bytes(usage.getDueBytes());
    Bytes history = new Bytes(usage.getHistoryBytes());
    Bytes uploads = new Bytes(usage.getUnusedUploadBytes());
    output.result(
        total + " in all, with each shared file counted once",
        Output.row(
            "total", total,
            "unused", unused,
            "due", due,
            "history", history,
            "unused_uploads", uploads));
    output.note("Upkeep will free %s of unused files, %s in its next round".formatted(unused, due));
    output.note("It frees %s more as old revisions and versions expire".formatted(history));
    output.note("`reelhouse uploads --remove` frees up to " + uploads);
  }

  private static Map<String, @Nullable Object> describe(UsageRow row) {
    return Output.row(
        "entry",
        row.getEntry().isEmpty() ? null : row.getEntry(),
        "kind",
        row.getKind(),
        "files",
        row.getFiles(),
        "size",
        new Bytes(row.getBytes()),
        "shared",
        new Bytes(row.getSharedBytes()));
  }
}
