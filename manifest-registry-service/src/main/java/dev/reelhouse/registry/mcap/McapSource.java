package dev.reelhouse.registry.mcap;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.sources.Conversion;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.OpenSource;
import dev.reelhouse.registry.sources.SourceSegment;
import dev.reelhouse.registry.sources.UnusableFiles;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** An MCAP file, or a rosbag2 folder of them. Either is one segment. */
final class McapSource implements OpenSource {
  private final RerunProgram rerun;
  private final ObjectStore store;
  private final FoundSource source;
  private final List<StoredObject> parts;
  private final Reservation memory;

  McapSource(RerunProgram rerun, ObjectStore store, FoundSource source, Reservation memory) {
    this.memory = memory;
    this.rerun = rerun;
    this.store = store;
    this.source = source;
    parts = source.files().stream().filter(McapFormat::isMcap).toList();
  }

  @Override
  public List<SourceSegment> segments() {
    return List.of(new SourceSegment("", source.identity(), source.bytes()));
  }

  @Override
  public void convert(String part, Conversion conversion) {
    McapProperties properties = new McapProperties();
    long messages = 0;
    try (PieceConverter converter = new PieceConverter(rerun, conversion)) {
      for (StoredObject file : parts) {
        messages += convert(file, converter, properties, conversion);
      }
      converter.finish();
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    }
    if (!properties.hasMessages()) {
      throw ReelhouseException.invalid(
          messages == 0
              ? "it holds no complete message"
              : "none of its messages is on a topic that was picked");
    }
    for (StoredObject file : source.files()) {
      if (!McapFormat.isMcap(file) && file.size() <= BagMetadata.MAX_BYTES) {
        addBagMetadata(file, properties, conversion);
      }
    }
    properties.write(conversion);
  }

  @Override
  public void close() {
    memory.close();
  }

  /** Returns how many messages the file has, on any topic. */
  private long convert(
      StoredObject file, PieceConverter converter, McapProperties properties, Conversion conversion)
      throws IOException {
    String name = FoundSource.nameOf(file.location());
    if (!McapScanner.startsAsMcap(store, file)) {
      // A recorder that dies just after a split leaves an empty file.
      if (file.size() < Long.BYTES && parts.size() > 1) {
        lose(name + " is truncated, and has no messages", properties, conversion);
        return 0;
      }
      throw ReelhouseException.damaged(
          (parts.size() > 1 ? "in " + name + ", " : "")
              + UnusableFiles.explain(store, file)
                  .orElse(file.size() == 0 ? "it is empty" : "it does not start as MCAP does"));
    }
    McapContents contents = new McapContents(conversion.topics());
    McapScanner.Outcome outcome;
    try (PieceWriter pieces =
        new PieceWriter(contents, conversion.scratch(), memory, converter::add)) {
      outcome = new McapScanner(store, file, pieces).scan(conversion::advance);
      pieces.finish();
    }
    properties.add(contents);
    if (!outcome.complete()) {
      lose(
          "%s is truncated or still being written, and gave its first %d messages"
              .formatted(name, contents.allMessages()),
          properties,
          conversion);
    }
    if (outcome.damagedChunks() > 0) {
      lose(
          "%s is damaged, so %d of its chunks are left out"
              .formatted(name, outcome.damagedChunks()),
          properties,
          conversion);
    }
    if (contents.orphans() > 0) {
      lose(
          "%s has %d messages without a channel, which are left out"
              .formatted(name, contents.orphans()),
          properties,
          conversion);
    }
    return contents.allMessages();
  }

  private void addBagMetadata(StoredObject file, McapProperties properties, Conversion conversion) {
    BagMetadata bag =
        BagMetadata.parse(UTF_8.decode(store.read(file, 0, (int) file.size())).toString());
    properties.addMetadata("rosbag2", bag.values());
    Set<String> present =
        parts.stream().map(part -> FoundSource.nameOf(part.location())).collect(Collectors.toSet());
    List<String> missing =
        bag.fileNames().stream().filter(name -> !present.contains(name)).toList();
    if (!missing.isEmpty()) {
      lose("The bag is truncated: it lacks " + String.join(", ", missing), properties, conversion);
    }
  }

  private static void lose(String sentence, McapProperties properties, Conversion conversion) {
    conversion.warn(sentence);
    conversion.markTruncated();
    properties.markTruncated();
  }
}
