package dev.reelhouse.lerobot;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.lerobot.parquet.ParquetColumn;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Converts the features that are one column of the data file. */
record ColumnFeatures(EpisodeRows rows, EpisodeOutput output) {

  /** Vectors keep their order, and a matrix is flattened row by row. */
  void writeScalars(Feature feature, ParquetColumn column) {
    ChunkWriter chunks = writer(feature, Component.SCALARS);
    ColumnBuilder values = chunks.instances();
    // Parquet stores these in the bits of a signed integer.
    boolean isUnsigned = feature.dtype().equals("uint32");
    copy(
        column,
        chunks,
        () ->
            values.addDouble(
                isUnsigned
                    ? (double) (column.currentLong() & 0xFFFFFFFFL)
                    : column.currentDouble()));
    writeNames(feature);
  }

  void writeLongs(Feature feature, ParquetColumn column) {
    boolean isUnsigned = feature.dtype().equals("uint64");
    ChunkWriter chunks =
        writer(feature, Component.named("values", isUnsigned ? Fields.UINT64 : Fields.INT64));
    copy(column, chunks, () -> chunks.instances().addLong(column.currentLong()));
    writeNames(feature);
  }

  void writeText(Feature feature, ParquetColumn column) {
    ChunkWriter chunks = writer(feature, Component.TEXT);
    copy(
        column,
        chunks,
        () -> {
          ByteBuffer text = column.currentBytes();
          // Decoding replaces bytes that are not UTF-8, which a client would refuse.
          chunks.instances().addString(UTF_8.decode(text).toString());
        });
  }

  void writeImages(Feature feature, ParquetColumn column) {
    ChunkWriter chunks =
        writer(feature, feature.isDepth() ? Component.DEPTH_IMAGE : Component.IMAGE);
    if (copy(column, chunks, () -> chunks.addBlob(column.currentBytes())) > 0) {
      output.warn("'%s' of %s lacks some images".formatted(feature.key(), rows.episodeName()));
    }
  }

  void writeTasks(Feature feature) {
    List<@Nullable String> tasks = rows.tasksOf(feature.key());
    ChunkWriter chunks = writer(feature, Component.TEXT);
    boolean anyUnknown = false;
    for (int i = 0; i < tasks.size(); i++) {
      String text = tasks.get(i);
      if (text == null) {
        anyUnknown = true;
      } else {
        chunks.instances().addString(text);
        chunks.endRow(rows.times()[i]);
      }
    }
    chunks.flush();
    if (anyUnknown) {
      output.warn(
          "'%s' of %s has values without a text in meta"
              .formatted(feature.key(), rows.episodeName()));
    }
  }

  private void writeNames(Feature feature) {
    if (!feature.names().isEmpty()) {
      ChunkWriter names = new ChunkWriter(output, feature.entityPath(), null, Component.NAMES);
      feature.names().forEach(names.instances()::addString);
      names.writeStatic();
    }
  }

  private ChunkWriter writer(Feature feature, Component component) {
    return new ChunkWriter(output, feature.entityPath(), rows.timeline(), component);
  }

  /** Writes the rows that are not null, and gives the number of the others. */
  private int copy(ParquetColumn column, ChunkWriter chunks, Runnable addCurrentValue) {
    ParquetColumn.ValueVisitor visitor =
        isNull -> {
          if (isNull) {
            chunks.instances().addNull();
          } else {
            addCurrentValue.run();
          }
        };
    int nulls = 0;
    for (int i = 0; i < rows.length(); i++) {
      if (column.visit(rows.first() + i, visitor)) {
        chunks.endRow(rows.times()[i]);
      } else {
        nulls++;
      }
    }
    chunks.flush();
    return nulls;
  }
}
