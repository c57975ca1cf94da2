package dev.reelhouse.cli.export;

import com.google.common.collect.Lists;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.ParquetOutput;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import me.tongfei.progressbar.ProgressBar;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import tools.jackson.databind.node.ObjectNode;

/** Writes a table for each entity, and one of the segments with their properties. */
final class ParquetExport {
  private static final long BUFFER_BYTES = 32 << 20;
  private static final int SEGMENTS_AT_A_TIME = 1000;

  private final ExportSource source;
  private final ExportFolder folder;
  private final long fileBytes;
  private final Map<String, EntityTable> tables = new TreeMap<>();
  private final Map<String, String> folders;
  private final Set<String> warnings = new TreeSet<>();
  private long bufferedBytes;
  private long partBytes;
  private int part;

  ParquetExport(ExportSource source, ExportFolder folder, long fileBytes) {
    this.source = source;
    this.folder = folder;
    this.fileBytes = fileBytes;
    List<Timeline> timelines = new ArrayList<>();
    Map<String, List<Field>> components = new TreeMap<>();
    for (Field field : source.fields()) {
      if (Sorbet.kind(field) == Sorbet.Kind.TIME) {
        timelines.add(Timeline.of(field));
      } else if (field.getMetadata().get(Sorbet.ENTITY_PATH) instanceof String entity) {
        components.computeIfAbsent(entity, _ -> new ArrayList<>()).add(field);
      }
    }
    components.forEach(
        (entity, fields) -> {
          Path stream = folder.scratch.resolve(tables.size() + ".arrows");
          tables.put(entity, new EntityTable(timelines, fields, stream));
        });
    folders =
        ExportFolder.fileNames(tables.keySet().stream().map(ParquetExport::withoutRoot).toList());
  }

  private static String withoutRoot(String entity) {
    return entity.equals("/") ? entity : entity.substring(1);
  }

  /**
   * Returns what the user should know. A resumed run writes the same parts under the same names.
   */
  List<String> write(ProgressBar bar) throws IOException {
    ObjectNode checkpoint = folder.checkpoint();
    part = checkpoint.path("parts").asInt(0);
    try (ParquetOutput parquet = new ParquetOutput(folder.scratch)) {
      int firstPart = part;
      for (int next = checkpoint.path("segments").asInt(0); next < source.segments.size(); ) {
        String segment = source.segments.get(next++);
        source.forEachChunk(segment, chunk -> add(segment, Chunk.decode(chunk), parquet));
        // A checkpoint can only lie between segments, so the part ends here if one ended within.
        if (part > firstPart || next == source.segments.size()) {
          endPart(parquet);
          folder.saveCheckpoint(checkpoint.put("segments", next).put("parts", part));
          firstPart = part;
        }
        bar.stepTo(next);
      }
      writeSegments(parquet);
    }
    return List.copyOf(warnings);
  }

  private void add(String segment, Chunk chunk, ParquetOutput parquet) throws IOException {
    EntityTable table = tables.get(chunk.entityPath());
    if (table == null) {
      return; // The entity has no component.
    }
    long bytes = table.add(segment, chunk);
    bufferedBytes += bytes;
    partBytes += bytes;
    if (partBytes >= fileBytes) {
      endPart(parquet);
    } else if (bufferedBytes >= BUFFER_BYTES) {
      flush();
    }
  }

  private void flush() throws IOException {
    for (EntityTable table : tables.values()) {
      table.flush();
    }
    bufferedBytes = 0;
  }

  private void endPart(ParquetOutput parquet) throws IOException {
    flush();
    for (var entry : tables.entrySet()) {
      EntityTable table = entry.getValue();
      if (Files.exists(table.stream)) {
        String entity = entry.getKey();
        String name = folders.get(withoutRoot(entity));
        String path = String.format(Locale.ROOT, "entities/%s/part-%05d", name, part);
        publish(table.stream, table.schema, path, entity, parquet);
      }
    }
    part++;
    partBytes = 0;
  }

  private void publish(Path stream, Schema schema, String path, String what, ParquetOutput parquet)
      throws IOException {
    if (!folder.publishTable(parquet, stream, schema, path)) {
      warnings.add("Parquet cannot hold rows of " + what + ", which are in .arrows streams");
    }
  }

  private static boolean isTimeless(Field field) {
    return Sorbet.kind(field) != Sorbet.Kind.TIME;
  }

  private void writeSegments(ParquetOutput parquet) throws IOException {
    Path stream = folder.scratch.resolve("segments.arrows");
    Schema schema = new Schema(List.of());
    for (List<String> ids : Lists.partition(source.segments, SEGMENTS_AT_A_TIME)) {
      FlightCalls.Answer answer = source.query(ids, "entities", List.of("/__properties/**"));
      // Properties are static, so their timelines are all null.
      schema =
          new Schema(
              answer.schema().getFields().stream().filter(ParquetExport::isTimeless).toList());
      BatchBuilder rows = new BatchBuilder(schema);
      Set<String> withoutProperties = new LinkedHashSet<>(ids);
      for (Iterator<Batch> batches = answer.batches(); batches.hasNext(); ) {
        Batch batch = batches.next();
        var columns =
            batch.columns().stream().filter(column -> isTimeless(column.field())).toList();
        rows.append(new Batch(schema, batch.rows(), columns), 0, batch.rows());
        for (int row = 0; row < batch.rows(); row++) {
          withoutProperties.remove(batch.columns().getFirst().getString(row));
        }
      }
      for (String id : withoutProperties) {
        rows.addRow(Arrays.copyOf(new Object[] {id}, schema.getFields().size()));
      }
      EntityTable.append(stream, rows.build());
    }
    publish(stream, schema, "segments", "the properties", parquet);
  }
}
