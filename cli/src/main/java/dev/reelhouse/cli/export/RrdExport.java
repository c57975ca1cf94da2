package dev.reelhouse.cli.export;

import dev.reelhouse.common.Workers;
import dev.reelhouse.proto.common.StoreId;
import dev.reelhouse.proto.common.StoreKind;
import dev.reelhouse.rrd.EncodedChunk;
import dev.reelhouse.rrd.RrdWriter;
import dev.reelhouse.rrd.schema.EntityPaths;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import me.tongfei.progressbar.ProgressBar;
import org.jspecify.annotations.Nullable;

/** Writes an RRD file for each segment. Chunks are copied without being compressed again. */
record RrdExport(ExportSource source, @Nullable ExportAssets assets, ExportFolder folder) {
  private static final int THREADS = 3;

  void write(ProgressBar bar) {
    Map<String, String> names = ExportFolder.fileNames(source.segments);
    Workers.forEach(
        source.segments,
        THREADS,
        segment -> {
          try {
            write(segment, names.get(segment) + ".rrd");
          } catch (IOException e) {
            throw new UncheckedIOException(e);
          }
          bar.step();
        });
  }

  private void write(String segment, String name) throws IOException {
    if (Files.exists(folder.root.resolve(name))) {
      return;
    }
    StoreId.Builder id =
        StoreId.newBuilder().setKind(StoreKind.STORE_KIND_RECORDING).setRecordingId(segment);
    id.getApplicationIdBuilder().setId(source.dataset);
    Path file = folder.scratch.resolve(name);
    try (RrdWriter writer = new RrdWriter(file, id.build())) {
      source.forEachChunk(segment, writer::add);
      if (assets != null) {
        assets.forEachChunk(segment, chunk -> addOfAsset(EncodedChunk.of(chunk), writer));
      }
      writer.finish();
    }
    folder.publish(file, name);
  }

  /** An asset's own properties would replace the segment's. */
  private static void addOfAsset(EncodedChunk chunk, RrdWriter writer) throws IOException {
    if (!EntityPaths.isWithin(chunk.chunk().entityPath(), EntityPaths.PROPERTIES)) {
      writer.add(chunk);
    }
  }
}
