package dev.reelhouse.cli.sources;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.storage.Location;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** Registers files and waits for them. */
@Command(
    name = "register",
    description =
        "Add RRD files, MCAP files, ROS 2 bags and LeRobot datasets to a dataset. The server reads"
            + " them where they are.",
    footer = {
      "  reelhouse register --create droid recordings/",
      "  reelhouse register droid s3://bucket/2026/ --on-duplicate skip",
      "  reelhouse register droid labels/*.rrd --layer labels",
      "  reelhouse register --create fleet s3://bucket/bags/ --exclude-topic '^/camera/depth'"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class RegisterCommand implements Callable<Integer> {
  private static final Pattern FILE_NAME =
      Pattern.compile("(?i).*\\.(rrd|mcap|db3|bag|h5|hdf5|zstd)");

  @Parameters(index = "0", paramLabel = "DATASET", description = "The dataset.")
  String dataset;

  @Parameters(
      index = "1..*",
      arity = "1..*",
      paramLabel = "PATH_OR_URL",
      description = "Files, folders or s3:// prefixes, as the server sees them.")
  List<String> sources;

  @Mixin RegisterOptions registering;

  @Mixin ClientOptions options;

  @Override
  public Integer call() {
    var request = registering.request(dataset, sources.stream().map(this::source).toList());
    Registration registration;
    try (Client client = options.connect()) {
      registration =
          registering.into(
              client, dataset, () -> RegisterOptions.send(client, options, request.build()));
    } catch (StatusRuntimeException e) {
      throw pointingToUpload(e);
    }
    return registration.report(dataset, options.output(), Output.row());
  }

  private DataSource source(String text) {
    Location location = Location.ofPathOrUrl(text);
    // The server may see files that this machine does not, and then the name has to tell.
    boolean prefix =
        (location instanceof Location.File(Path path) && Files.exists(path))
            ? Files.isDirectory(path)
            : !FILE_NAME.matcher(text).matches();
    return registering.source(location.toString(), prefix);
  }

  /** The server may not read, or does not have, a path that is here on this machine. */
  private StatusRuntimeException pointingToUpload(StatusRuntimeException refusal) {
    Status status = refusal.getStatus();
    String message = Objects.toString(status.getDescription(), "");
    boolean unreachable =
        status.getCode() == Status.Code.PERMISSION_DENIED
            || status.getCode() == Status.Code.NOT_FOUND
            || message.contains("that does not exist");
    boolean isHere =
        sources.stream()
            .map(Location::ofPathOrUrl)
            .anyMatch(
                location ->
                    location instanceof Location.File(Path path)
                        && Files.exists(path)
                        && message.contains(location.toString()));
    return unreachable && isHere
        ? status
            .withDescription(message + " (to send it from this machine, use `reelhouse upload`)")
            .asRuntimeException()
        : refusal;
  }
}
