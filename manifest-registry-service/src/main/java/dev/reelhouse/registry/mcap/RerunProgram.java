package dev.reelhouse.registry.mcap;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.github.benmanes.caffeine.cache.Caffeine;
import com.github.benmanes.caffeine.cache.LoadingCache;
import com.google.common.base.Ascii;
import com.google.common.io.ByteStreams;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.RrdStream;
import java.io.ByteArrayOutputStream;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.stereotype.Component;

/** Runs the stock {@code rerun} program. */
@Component
@EnableConfigurationProperties(RerunSettings.class)
final class RerunProgram {
  private static final int MAX_LOG_BYTES = 1 << 20;
  private static final int MAX_ERROR_CHARS = 300;
  private static final Pattern COLOR = Pattern.compile("\\e\\[[0-9;]*m");
  private static final Pattern ERROR = Pattern.compile("(?m)^\\S* ?ERROR \\S+ (.*)$");
  private static final Pattern RELEASE = Pattern.compile("\\d+\\.\\d+\\.\\S+");

  private final RerunSettings settings;
  private final Program program;

  /** It may be upgraded while the server runs. */
  private final LoadingCache<Path, String> versions =
      Caffeine.newBuilder().expireAfterWrite(Duration.ofMinutes(1)).build(_ -> askVersion());

  RerunProgram(RerunSettings settings) {
    this.settings = settings;
    program =
        new Program(
            "rerun",
            settings.path(),
            "It converts MCAP files. Install it on the server with `pip install rerun-sdk`, or"
                + " give its path in REELHOUSE_RERUN_PATH");
  }

  String version() {
    return versions.get(program.require());
  }

  /**
   * Converts a local file, and returns the errors that the program logged. It ends with status 0
   * even if it could read nothing.
   *
   * @param decoders empty for all
   * @param chunks gets the IPC stream of each chunk
   */
  List<String> convert(
      Path mcap, List<String> decoders, Consumer<ByteBuffer> chunks, Runnable checkCancelled) {
    var log =
        new ByteArrayOutputStream() {
          @Override
          public synchronized void write(byte[] bytes, int offset, int length) {
            super.write(bytes, offset, Math.min(length, MAX_LOG_BYTES - count));
          }
        };
    ChildProcess.Builder child =
        child().arguments("mcap", "convert", mcap.toString(), "--application-id", "reelhouse");
    decoders.forEach(decoder -> child.arguments("--decoder", decoder));
    child
        .copyStderrTo(log)
        .whileWaiting(checkCancelled)
        .run(
            stdout -> {
              RrdStream.forEachChunk(stdout, message -> chunks.accept(Chunk.payload(message)));
              return ByteStreams.exhaust(stdout);
            });
    return ERROR
        .matcher(COLOR.matcher(log.toString(UTF_8)).replaceAll(""))
        .results()
        .map(line -> Ascii.truncate(line.group(1), MAX_ERROR_CHARS, "..."))
        .toList();
  }

  private String askVersion() {
    String text =
        child().arguments("--version").run(stdout -> new String(stdout.readNBytes(200), UTF_8));
    return "rerun "
        + RELEASE.matcher(text).results().map(found -> found.group()).findFirst().orElse("?");
  }

  private ChildProcess.Builder child() {
    return ChildProcess.of(program)
        // The program sends no usage data when this is set.
        .environment("CI", "true")
        .environment("RUST_LOG", "error")
        .environment("NO_COLOR", "1")
        .timeLimit(settings.timeLimit())
        .memoryLimitBytes(settings.memoryLimit().toBytes())
        .failureCode(ErrorCode.DAMAGED_DATA);
  }
}
