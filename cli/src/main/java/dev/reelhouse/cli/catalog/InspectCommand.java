package dev.reelhouse.cli.catalog;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.rrd.IndexedFile;
import dev.reelhouse.rrd.IndexedStore;
import dev.reelhouse.rrd.RrdFile;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Outline;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** Reads a file as a registration would. */
@Command(
    name = "inspect",
    description = "Show a recording's footer, manifest and schema. It needs no server.",
    footer = {
      "  reelhouse inspect episode_7.rrd",
      "  reelhouse inspect s3://bucket/episode_7.rrd --chunks --json"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class InspectCommand implements Runnable {
  @Spec CommandSpec spec;

  @Parameters(paramLabel = "FILE", description = "A path or an s3:// URL.")
  String file;

  @Option(names = "--chunks", description = "List every chunk of the manifest too.")
  boolean chunks;

  @Option(names = "--json", description = "Print one JSON object.")
  boolean json;

  @Override
  public void run() {
    Location location = Location.ofPathOrUrl(file);
    if (file.endsWith("/")
        || (location instanceof Location.File(Path path) && Files.isDirectory(path))) {
      throw ReelhouseException.invalid("Name one recording, and not a folder: " + file);
    }
    IndexedFile indexed;
    boolean hasFooter;
    try (Storage storage = new Storage()) {
      RrdFile rrd = RrdFile.open(storage, location);
      Optional<IndexedFile> footer = rrd.readFooter();
      hasFooter = footer.isPresent();
      indexed = footer.orElseGet(() -> rrd.scan(() -> {}));
    }
    long size = indexed.object().size();
    String unlessTruncated = indexed.unfinished() ? "unfinished" : "complete";
    Map<String, @Nullable Object> facts =
        Output.row(
            "url",
            indexed.object().location().toString(),
            "size",
            new Output.Bytes(size),
            "footer",
            hasFooter,
            "state",
            indexed.indexedBytes() < size ? "truncated" : unlessTruncated,
            "unreadable",
            new Output.Bytes(size - indexed.indexedBytes()));
    Output output = new Output(spec.commandLine().getOut(), json);
    if (json) {
      facts.put("stores", indexed.stores().stream().map(this::describeWhole).toList());
      output.fields(facts);
      return;
    }
    output.fields(facts);
    for (IndexedStore store : indexed.stores()) {
      output.note("");
      output.fields(describe(store));
      for (var table : tables(store).values()) {
        output.note("");
        output.table(table);
      }
    }
  }

  private Map<String, @Nullable Object> describeWhole(IndexedStore store) {
    Map<String, @Nullable Object> facts = describe(store);
    facts.putAll(tables(store));
    return facts;
  }

  private static Map<String, @Nullable Object> describe(IndexedStore store) {
    StoreId id = store.id();
    return Output.row(
        "kind", id.getKind() == StoreKind.STORE_KIND_BLUEPRINT ? "blueprint" : "recording",
        "id", id.getRecordingId(),
        "application", id.getApplicationId().getId(),
        "chunks", store.index().chunkCount());
  }

  private Map<String, List<Map<String, @Nullable Object>>> tables(IndexedStore store) {
    ChunkIndex index = store.index();
    Outline outline = new Outline(List.of(index));
    Map<String, List<Map<String, @Nullable Object>>> tables = new LinkedHashMap<>();
    tables.put("timelines", outline.ranges().stream().map(InspectCommand::describeRange).toList());
    tables.put(
        "entities",
        outline.entities().entrySet().stream().map(InspectCommand::describeEntity).toList());
    tables.put(
        "schema",
        store.schema().fields().stream()
            .map(field -> Output.row("column", field.getName(), "type", Fields.describeType(field)))
            .toList());
    if (chunks) {
      tables.put(
          "manifest",
          IntStream.range(0, index.chunkCount())
              .mapToObj(chunk -> describeChunk(index, chunk))
              .toList());
    }
    return tables;
  }

  private static Map<String, @Nullable Object> describeRange(Outline.Range range) {
    return Output.row(
        "timeline", range.timeline().name(),
        "kind", range.timeline().kind().label(),
        "start", range.start(),
        "end", range.end());
  }

  private static Map<String, @Nullable Object> describeEntity(
      Map.Entry<String, Outline.Entity> named) {
    Outline.Entity entity = named.getValue();
    return Output.row(
        "entity", named.getKey(),
        "chunks", entity.chunks(),
        "rows", entity.rows(),
        "size", new Output.Bytes(entity.bytes()),
        "static", entity.hasStatic());
  }

  private static Map<String, @Nullable Object> describeChunk(ChunkIndex index, int chunk) {
    return Output.row(
        "chunk", index.chunkId(chunk).toString(),
        "offset", index.frame(chunk).offset(),
        "size", new Output.Bytes(index.frame(chunk).length()),
        "rows", index.rows(chunk),
        "static", index.isStatic(chunk),
        "entity", index.entityPath(index.entity(chunk)));
  }
}
