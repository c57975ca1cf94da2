package dev.reelhouse.cli.upload;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.TaskProgress;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.sources.RegisterOptions;
import dev.reelhouse.cli.sources.Registration;
import dev.reelhouse.cli.upload.LocalSources.Entry;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.uploads.UploadPlan;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.Consumer;
import me.tongfei.progressbar.ProgressBar;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Hashes local files, sends those that the server lacks, and registers them all. */
@Command(
    name = "upload",
    description =
        "Send RRD files, MCAP files, ROS 2 bags and LeRobot datasets to the server, and register"
            + " them. Run it again to go on where it stopped.",
    footer = {
      "  reelhouse upload --create fleet ./tuesday/",
      "  reelhouse upload so101 ~/datasets/so101_pick --url rerun://robots.example.com"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class UploadCommand implements Callable<Integer> {
  private static final int MAX_PARALLEL = 32;

  /** How the server refuses one file, such as one that is too large. */
  private static final Set<Status.Code> ABOUT_THE_FILE =
      Set.of(Status.Code.INVALID_ARGUMENT, Status.Code.OUT_OF_RANGE);

  @Parameters(index = "0", paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Parameters(
      index = "1..*",
      arity = "1..*",
      paramLabel = "PATH",
      description = "Files and folders on this machine.")
  List<Path> paths;

  @Mixin RegisterOptions registering;

  @Option(
      names = "--parallel",
      paramLabel = "N",
      description = "How many files or parts are sent at once (default: ${DEFAULT-VALUE}).")
  int parallel = 4;

  @Mixin ClientOptions options;

  /** Why each group of files could not be sent. */
  private final Map<Path, String> failures = new ConcurrentSkipListMap<>();

  private final Map<Entry, LocalFile> hashed = new ConcurrentHashMap<>();
  private final Map<String, UploadPlan> plansByKey = new HashMap<>();

  @Override
  public Integer call() {
    if (parallel < 1 || parallel > MAX_PARALLEL) {
      throw ReelhouseException.invalid("--parallel must be from 1 to " + MAX_PARALLEL);
    }
    LocalSources found = new LocalSources(paths, failures::putIfAbsent);
    List<Entry> entries = found.entries();
    if (entries.isEmpty() && failures.isEmpty()) {
      throw ReelhouseException.invalid(
          "Found no RRD files, MCAP files or LeRobot datasets. " + found.others().describe());
    }
    try (Client client = options.connect();
        Uploader uploader = new Uploader(client, parallel)) {
      Registration registration =
          registering.into(client, dataset, () -> upload(client, uploader, entries));
      long present = usable(entries).stream().filter(entry -> plan(entry).getPresent()).count();
      found.others().advice().forEach(registration::addNote);
      Output output = options.output();
      long files = usable(entries).size() - present;
      output.note(
          "Sent %s (%s)%s"
              .formatted(
                  Output.count(files, "file"),
                  new Output.Bytes(uploader.sentBytes()),
                  present == 0 ? "" : ", and skipped " + present + " that the server had"));
      return registration.report(
          dataset,
          output,
          Output.row(
              "files_sent", files, "files_present", present, "bytes_sent", uploader.sentBytes()));
    }
  }

  private Registration upload(Client client, Uploader uploader, List<Entry> entries) {
    // A wrong name fails now, and not after the files were sent.
    var _ = client.entry(dataset);
    hash(entries);
    send(uploader, usable(entries));
    Registration registration = register(client, uploader, usable(entries));
    failures.forEach((path, message) -> registration.addFailure(path.toString(), message));
    return registration;
  }

  private List<Entry> usable(List<Entry> entries) {
    return entries.stream().filter(entry -> !failures.containsKey(entry.group())).toList();
  }

  private LocalFile file(Entry entry) {
    return requireNonNull(hashed.get(entry));
  }

  private UploadPlan plan(Entry entry) {
    return requireNonNull(plansByKey.get(file(entry).key()));
  }

  private void hash(List<Entry> entries) {
    try (ProgressBar bar = TaskProgress.byteBar(options, "Hashing", bytes(entries))) {
      forEach(entries, entry -> hashed.put(entry, LocalFile.hash(entry.path(), bar::stepBy)));
    }
  }

  private void send(Uploader uploader, List<Entry> entries) {
    List<UploadPlan> plans = uploader.plan(entries.stream().map(this::file).toList());
    Map<String, Entry> missing = new LinkedHashMap<>();
    for (int i = 0; i < entries.size(); i++) {
      String key = file(entries.get(i)).key();
      plansByKey.put(key, plans.get(i));
      if (!plans.get(i).getPresent()) {
        missing.putIfAbsent(key, entries.get(i));
      }
    }
    List<Entry> toSend = List.copyOf(missing.values());
    Set<String> arrived = ConcurrentHashMap.newKeySet();
    try (ProgressBar bar = TaskProgress.byteBar(options, "Uploading", bytes(toSend))) {
      Consumer<Entry> sendOne =
          entry -> {
            uploader.send(file(entry), plan(entry), bar::stepBy);
            arrived.add(file(entry).key());
          };
      forEach(toSend, sendOne);
      // Equal files are sent once, unless that one's group failed.
      forEach(
          usable(entries).stream()
              .filter(entry -> !plan(entry).getPresent() && !arrived.contains(file(entry).key()))
              .toList(),
          sendOne);
    }
  }

  /** A failure that is one file's own leaves out its group, and the others go on. */
  private void forEach(List<Entry> entries, Consumer<Entry> work) {
    Workers.forEach(
        entries,
        parallel,
        entry -> {
          try {
            if (!failures.containsKey(entry.group())) {
              work.accept(entry);
            }
          } catch (ReelhouseException e) {
            failures.putIfAbsent(entry.group(), e.getMessage());
          } catch (StatusRuntimeException e) {
            if (!ABOUT_THE_FILE.contains(e.getStatus().getCode())) {
              throw e;
            }
            failures.putIfAbsent(
                entry.group(), e.getStatus().getDescription() + ": " + entry.path());
          }
        });
  }

  private Registration register(Client client, Uploader uploader, List<Entry> entries) {
    if (entries.isEmpty()) {
      return new Registration();
    }
    List<DataSource> sources = new ArrayList<>();
    Map<String, String> localPaths = new HashMap<>();
    for (Entry entry : entries.stream().filter(Entry::isRrd).toList()) {
      if (localPaths.putIfAbsent(plan(entry).getStorageUrl(), entry.path().toString()) == null) {
        sources.add(registering.source(plan(entry).getStorageUrl(), false));
      }
    }
    List<Entry> others = entries.stream().filter(entry -> !entry.isRrd()).toList();
    if (!others.isEmpty()) {
      FolderManifest manifest = new FolderManifest(others.stream().map(this::file).toList());
      UploadPlan plan = uploader.plan(List.of(manifest)).getFirst();
      uploader.send(manifest, plan, _ -> {});
      localPaths.put(manifest.rootUrl(plan.getStorageUrl()), "");
      List<Path> given = others.stream().map(Entry::given).distinct().toList();
      List<Path> folders = given.stream().filter(Files::isDirectory).toList();
      for (Path path : given) {
        if (folders.stream().noneMatch(folder -> !folder.equals(path) && path.startsWith(folder))) {
          String url = manifest.urlOf(plan.getStorageUrl(), path);
          sources.add(registering.source(url, folders.contains(path)));
        }
      }
    }
    var request = registering.request(dataset, sources).setSkipIdentical(true);
    Registration registration = RegisterOptions.send(client, options, request.build());
    registration.replaceInProblems(localPaths);
    return registration;
  }

  private static long bytes(List<Entry> entries) {
    return entries.stream().mapToLong(Entry::size).sum();
  }
}
