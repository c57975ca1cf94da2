package dev.reelhouse.cli.sources;

import dev.reelhouse.cli.catalog.CreateCommand;
import dev.reelhouse.cli.catalog.RmCommand;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.cloud.DataSourceKind;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.versions.RegisterFilesRequest;
import dev.reelhouse.proto.versions.RegisterProgress;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.util.Iterator;
import java.util.List;
import java.util.function.Supplier;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

/** The flags that {@code register} and {@code upload} share, and the calls that they lead to. */
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class RegisterOptions {
  /** What to do with a recording whose segment has the layer already. */
  enum OnDuplicate {
    ERROR,
    SKIP,
    OVERWRITE
  }

  @Option(names = "--create", description = "Create the dataset if there is none.")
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

  @Mixin TopicOptions topics;

  /**
   * Creates the dataset if asked to, and takes that back if {@code work} fails and leaves it empty.
   */
  public Registration into(Client client, String dataset, Supplier<Registration> work) {
    EntryDetails created = createIfAsked(client, dataset);
    boolean succeeded = false;
    try {
      Registration registration = work.get();
      succeeded = registration.failed() == 0;
      return registration;
    } finally {
      if (created != null && !succeeded) {
        deleteIfUnused(client, created);
      }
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

  /** The new dataset, or null if none was created. */
  private @Nullable EntryDetails createIfAsked(Client client, String dataset) {
    try {
      return create ? CreateCommand.create(client, dataset) : null;
    } catch (StatusRuntimeException e) {
      if (e.getStatus().getCode() != Status.Code.ALREADY_EXISTS) {
        throw e;
      }
      return null;
    }
  }

  public DataSource source(String url, boolean prefix) {
    return DataSource.newBuilder()
        .setStorageUrl(url)
        .setTyp(DataSourceKind.DATA_SOURCE_KIND_RRD)
        .setLayer(layer)
        .setPrefix(prefix)
        .build();
  }

  public RegisterFilesRequest.Builder request(String dataset, List<DataSource> sources) {
    var call = RegisterFilesRequest.newBuilder().setDataset(dataset).setTopics(topics.patterns());
    call.getRequestBuilder()
        .setOnDuplicate(IfDuplicateBehavior.valueOf("IF_DUPLICATE_BEHAVIOR_" + onDuplicate))
        .addAllDataSources(sources);
    return call;
  }

  /** Registers and waits. A bar counts the files that were read, then the recordings done. */
  public static Registration send(Client client, ClientOptions options, RegisterFilesRequest call) {
    try (ProgressBar bar = TaskProgress.bar(options, "Registering")) {
      Iterator<RegisterProgress> replies = client.versions().registerFiles(call);
      RegisterProgress reply = replies.next();
      for (; !reply.hasAnswer(); reply = replies.next()) {
        bar.maxHint(reply.getFiles()).stepTo(reply.getFilesRead());
      }
      // A call that is cut off before its end goes into the audit log as cancelled.
      replies.forEachRemaining(_ -> {});
      Registration registration = new Registration(reply.getAnswer(), reply.getSkipped());
      reply.getNotesList().forEach(registration::addNote);
      bar.maxHint(registration.recordings()).stepTo(0);
      registration.await(client.cloud()::queryTasksOnCompletion, bar::stepBy);
      return registration;
    }
  }
}
