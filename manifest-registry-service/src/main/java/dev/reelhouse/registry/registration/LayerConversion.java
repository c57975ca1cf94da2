package dev.reelhouse.registry.registration;

import dev.reelhouse.registry.objects.ManagedObjects;
import dev.reelhouse.registry.sources.Conversion;
import dev.reelhouse.registry.sources.TopicSelection;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongConsumer;

/** A conversion that writes a managed layer. Closing it deletes its scratch folder. */
final class LayerConversion implements Conversion, AutoCloseable {
  private static final int MAX_WARNINGS = 50;

  private final ManagedLayers.Writer writer;
  private final Path scratch;
  private final TopicSelection topics;
  private final LongConsumer progress;
  private final Set<String> warnings = new LinkedHashSet<>();
  private boolean truncated;
  private String receipt = "";

  LayerConversion(
      ManagedLayers.Writer writer, Path scratch, TopicSelection topics, LongConsumer progress) {
    this.writer = writer;
    this.scratch = scratch;
    this.topics = topics;
    this.progress = progress;
  }

  @Override
  public void write(byte[] chunk) {
    writer.add(chunk);
  }

  @Override
  public TopicSelection topics() {
    return topics;
  }

  @Override
  public Path scratch() {
    try {
      return Files.createDirectories(scratch);
    } catch (IOException e) {
      throw ManagedObjects.stagingFailed(e);
    }
  }

  @Override
  public void advance(long bytes) {
    progress.accept(bytes);
  }

  @Override
  public void warn(String sentence) {
    warnings.add(warnings.size() < MAX_WARNINGS ? sentence : "There are more such warnings");
  }

  @Override
  public void markTruncated() {
    truncated = true;
  }

  @Override
  public void keepReceipt(String text) {
    receipt = text;
  }

  String receipt() {
    return receipt;
  }

  boolean isTruncated() {
    return truncated;
  }

  List<String> warnings() {
    return List.copyOf(warnings);
  }

  @Override
  public void close() {
    ManagedObjects.discard(scratch);
  }
}
