package dev.reelhouse.registry.mcap;

import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.registry.mcap.McapContents.Channel;
import dev.reelhouse.registry.mcap.McapContents.MessageSchema;
import dev.reelhouse.registry.sources.Conversion;
import dev.reelhouse.rrd.Chunk;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;

/** Converts the pieces of one segment in order, each while the next one is being written. */
final class PieceConverter implements AutoCloseable {
  private static final String GAVE_UP = "Failed to load MCAP file: ";
  private static final int MAX_ERRORS_TOLD = 20;
  private static final List<String> ALL = List.of();
  private static final List<String> ONLY_RAW = List.of("raw", "schema");

  /** The URDF decoder opens the files and URLs that a description names, as the server. */
  private static final List<String> ALL_BUT_URDF =
      List.of(
          "attachments",
          "foxglove",
          "metadata",
          "protobuf",
          "raw",
          "recording_info",
          "ros2_reflection",
          "ros2msg",
          "schema",
          "stats");

  private final RerunProgram rerun;
  private final Conversion conversion;
  private final Set<String> badSchemaTopics = new TreeSet<>();
  private final Set<String> rawEntities = new TreeSet<>();
  private final Set<String> errors = new LinkedHashSet<>();
  private boolean skippedUrdf;
  private long chunksRead;
  private volatile boolean abandoned;
  private CompletableFuture<?> running = CompletableFuture.completedFuture(null);

  PieceConverter(RerunProgram rerun, Conversion conversion) {
    this.rerun = rerun;
    this.conversion = conversion;
  }

  /** Waits for the piece before, and starts on this one. */
  void add(Piece piece) {
    Workers.await(running);
    running = CompletableFuture.runAsync(() -> convert(piece), Workers.pool());
  }

  /** Waits for the last piece, and tells the user what was not decoded. */
  void finish() {
    Workers.await(running);
    if (!rawEntities.isEmpty()) {
      conversion.warn(
          "These topics could not be decoded, and are kept as bytes in McapMessage:data: "
              + String.join(", ", rawEntities));
    }
    if (skippedUrdf) {
      conversion.warn("The robot description names mesh files, so it is kept only as text");
    }
    errors.forEach(conversion::warn);
  }

  @Override
  public void close() {
    abandoned = true;
    running.exceptionally(_ -> null).join();
  }

  private void convert(Piece piece) {
    try {
      skippedUrdf |= piece.namesFiles();
      boolean done = false;
      while (!done) {
        List<String> decoders = piece.namesFiles() ? ALL_BUT_URDF : ALL;
        done = run(piece, topic -> !badSchemaTopics.contains(topic), decoders);
      }
      if (!badSchemaTopics.isEmpty()) {
        run(piece, badSchemaTopics::contains, ONLY_RAW);
      }
      Files.delete(piece.path());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * One schema that the program cannot parse, such as that of a ROS service, makes it give up the
   * whole file. This then notes the schema's topics and returns false.
   */
  private boolean run(Piece piece, Predicate<String> topics, List<String> decoders)
      throws IOException {
    piece.writeSummary(topics);
    long before = chunksRead;
    for (String error :
        rerun.convert(piece.path(), decoders, chunk -> keep(piece, chunk), this::checkCancelled)) {
      if (error.startsWith(GAVE_UP)) {
        List<String> culprits =
            piece.channels().stream()
                .filter(
                    channel ->
                        channel.schema() instanceof MessageSchema schema
                            && error.contains(" " + schema.name() + ":"))
                .map(Channel::topic)
                .toList();
        if (chunksRead > before || !badSchemaTopics.addAll(culprits)) {
          throw ReelhouseException.damaged("'rerun' says: " + error.substring(GAVE_UP.length()));
        }
        return false;
      }
      if (errors.size() < MAX_ERRORS_TOLD) {
        errors.add(error);
      }
    }
    return true;
  }

  private void keep(Piece piece, ByteBuffer stream) {
    chunksRead++;
    Chunk chunk = Chunk.of(Ipc.read(stream.duplicate().order(stream.order())));
    if (has(chunk, "McapMessage:data")) {
      rawEntities.add(chunk.entityPath());
    }
    // Every piece describes the channels and the file again.
    boolean repeated =
        has(chunk, "McapChannel:id") || chunk.entityPath().equals("/__mcap_properties");
    if (piece.isLast() || !repeated) {
      int start = stream.arrayOffset();
      conversion.write(
          stream.limit() == stream.array().length
              ? stream.array()
              : Arrays.copyOfRange(stream.array(), start, start + stream.limit()));
    }
  }

  private static boolean has(Chunk chunk, String component) {
    return chunk.components().keySet().stream().anyMatch(key -> key.component().equals(component));
  }

  private void checkCancelled() {
    conversion.advance(0);
    if (abandoned) {
      throw ReelhouseException.damaged("the rest of the file could not be read");
    }
  }
}
