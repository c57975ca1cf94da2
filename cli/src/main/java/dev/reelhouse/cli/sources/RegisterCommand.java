package dev.reelhouse.cli.sources;

import dev.reelhouse.cli.catalog.CreateCommand;
import dev.reelhouse.cli.catalog.RmCommand;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.ExitCodes;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.DataSourceKind;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.RegisterWithDatasetRequest;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.versions.RegisterFilesRequest;
import dev.reelhouse.proto.versions.RegisterProgress;
import dev.reelhouse.storage.Location;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.Callable;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Registers files and waits for them. */
@Command(
    name = "register",
    description = "Add recordings to a dataset. The server reads them where they are.",
    footer = {
      "  reelhouse register --create droid recordings/",
      "  reelhouse register droid s3://bucket/2026/ --on-duplicate skip",
      "  reelhouse register droid labels/*.rrd --layer labels"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class RegisterCommand implements Callable<Integer> {

  /** What to do with a recording whose segment has the layer already. */
  enum OnDuplicate {
    ERROR,
    SKIP,
    OVERWRITE
  }

  @Parameters(index = "0", paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Parameters(
      index = "1..*",
      arity = "1..*",
      paramLabel = "PATH_OR_URL",
      description = "Files, folders or s3:// prefixes, as the server sees them.")
  List<String> sources;

  @Option(
      names = "--create",
      description = "Create the dataset if there is none. It goes again if nothing registers.")
  boolean create;

  @Option(
      names = "--layer",
      paramLabel = "NAME",
      description = "The layer (default: ${DEFAULT-VALUE}).")
  String layer = "base";

  @Option(
      names = "--on-duplicate",
      paramLabel = "error|skip|overwrite",
      description = "What to do when a segment has the layer already (default: error).")
  OnDuplicate onDuplicate = OnDuplicate.ERROR;

  @Mixin ClientOptions options;

  @Override
  public Integer call() {
    var request =
        RegisterWithDatasetRequest.newBuilder()
            .setOnDuplicate(IfDuplicateBehavior.valueOf("IF_DUPLICATE_BEHAVIOR_" + onDuplicate))
            .addAllDataSources(sources.stream().map(this::source).toList())
            .build();
    Registration registration;
    try (Client client = options.connect();
        ProgressBar bar = TaskProgress.bar(options, "Registering")) {
      EntryDetails created = create ? createIfAbsent(client) : null;
      boolean succeeded = false;
      try {
        registration = send(client, request, bar);
        bar.maxHint(registration.recordings()).stepTo(0);
        registration.await(client.cloud()::queryTasksOnCompletion, bar::stepBy);
        succeeded = registration.failed() == 0;
      } finally {
        if (created != null && !succeeded) {
          deleteIfUnused(client, created);
        }
      }
    }
    report(registration);
    return registration.failed() == 0 ? 0 : ExitCodes.FAILED;
  }

  /** Moves the bar as the server reads the files. */
  private Registration send(Client client, RegisterWithDatasetRequest request, ProgressBar bar) {
    var call = RegisterFilesRequest.newBuilder().setDataset(dataset).setRequest(request).build();
    Iterator<RegisterProgress> replies = client.versions().registerFiles(call);
    RegisterProgress reply = replies.next();
    for (; !reply.hasAnswer(); reply = replies.next()) {
      bar.maxHint(reply.getFiles()).stepTo(reply.getFilesRead());
    }
    // A call that is cut off before its end goes into the audit log as cancelled.
    replies.forEachRemaining(_ -> {});
    return new Registration(reply.getAnswer(), reply.getSkipped());
  }

  private DataSource source(String text) {
    Location location = Location.ofPathOrUrl(text);
    // The server may see files that this machine does not, and then the name has to tell.
    boolean prefix =
        (location instanceof Location.File(Path path) && Files.exists(path))
            ? Files.isDirectory(path)
            : !text.endsWith(".rrd");
    return DataSource.newBuilder()
        .setStorageUrl(location.toString())
        .setTyp(DataSourceKind.DATA_SOURCE_KIND_RRD)
        .setLayer(layer)
        .setPrefix(prefix)
        .build();
  }

  /** The new dataset, or null if there was one. */
  private @Nullable EntryDetails createIfAbsent(Client client) {
    try {
      return CreateCommand.create(client, dataset);
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.ALREADY_EXISTS) {
        throw e;
      }
      return null;
    }
  }

  private static void deleteIfUnused(Client client, EntryDetails created) {
    try {
      if (RmCommand.isUnused(client, created)) {
        var request = DeleteEntryRequest.newBuilder().setId(created.getId()).build();
        var _ = client.cloud().deleteEntry(request);
      }
    } catch (StatusRuntimeException _) {
      // The server has probably gone, and the error to show is that of the registration.
    }
  }

  private void report(Registration registration) {
    Output output = options.output();
    if (!output.isJson()) {
      registration.summarize(dataset, output);
      if (registration.hasDuplicates()) {
        output.note("For what the dataset has already, add --on-duplicate skip or overwrite");
      }
      return;
    }
    output.fields(
        Output.row(
            "dataset",
            dataset,
            "registered",
            registration.registered(),
            "skipped",
            registration.skipped(),
            "failed",
            registration.failed(),
            "problems",
            registration.problems()));
  }
}
