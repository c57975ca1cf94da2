package dev.reelhouse.rrd.rows;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.rrd.index.Spans;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Writes {@code is_keyframe} for video that was logged without it. Rerun's data loader needs it.
 */
public final class KeyframeMarkers {
  private static final Descriptor MARKER =
      new Descriptor(
          "rerun.archetypes.VideoStream", VideoPackets.IS_KEYFRAME, "rerun.components.IsKeyframe");
  private static final int CHUNK_ROWS = 4096;

  private record Stream(String entityPath, List<Timeline> timelines) {}

  private final Set<String> entities;
  private final Consumer<byte[]> chunks;
  private final Map<Stream, BatchBuilder> pending = new LinkedHashMap<>();

  KeyframeMarkers(Set<String> entities, Consumer<byte[]> chunks) {
    this.entities = entities;
    this.chunks = chunks;
  }

  /** The entities of a layer that have video, and no marker in any layer of the segment. */
  public static Set<String> missingFrom(StoredLayer layer, List<StoredLayer> segment) {
    Set<String> entities = entitiesWith(layer.index(), VideoPackets.SAMPLE);
    for (int i = 0; i < segment.size() && !entities.isEmpty(); i++) {
      entities.removeAll(entitiesWith(segment.get(i).index(), VideoPackets.IS_KEYFRAME));
    }
    return entities;
  }

  private static Set<String> entitiesWith(ChunkIndex index, String component) {
    Set<String> entities = new HashSet<>();
    for (int entity = 0; entity < index.entityCount(); entity++) {
      String path = index.entityPath(entity);
      if (Spans.of(index, path).stream().anyMatch(spans -> spans.component().equals(component))) {
        entities.add(path);
      }
    }
    return entities;
  }

  /** Marks the keyframes among a temporal chunk's packets, on all its timelines. */
  void add(Chunk chunk, Column packets) {
    if (!entities.contains(chunk.entityPath())) {
      return;
    }
    Stream stream =
        new Stream(chunk.entityPath(), chunk.times().keySet().stream().sorted().toList());
    for (int row = 0; row < chunk.rows(); row++) {
      if (VideoPackets.isKeyframe(packets, row, null, () -> false)) {
        BatchBuilder markers = pending.computeIfAbsent(stream, KeyframeMarkers::newChunk);
        markers.column(0).addBytes(Tuid.next().toBytes());
        int column = 1;
        for (Timeline timeline : stream.timelines) {
          markers
              .column(column++)
              .addLong(requireNonNull(chunk.times().get(timeline)).getLong(row));
        }
        markers.column(column).items().addBoolean(true);
        markers.column(column).endList();
        if (markers.rows() == CHUNK_ROWS) {
          write(markers);
          pending.remove(stream);
        }
      }
    }
  }

  void finish() {
    pending.values().forEach(this::write);
  }

  private static BatchBuilder newChunk(Stream stream) {
    List<Field> fields = new ArrayList<>(List.of(Sorbet.ROW_ID));
    stream.timelines.forEach(timeline -> fields.add(timeline.field()));
    Field item = Fields.optional("item", Fields.BOOL);
    fields.add(MARKER.field(MARKER.component(), stream.entityPath, item, List.of()));
    var metadata =
        Map.of(Sorbet.VERSION, ChunkEncoder.SORBET_VERSION, Sorbet.ENTITY_PATH, stream.entityPath);
    return new BatchBuilder(new Schema(fields, metadata));
  }

  private void write(BatchBuilder markers) {
    chunks.accept(Ipc.write(ChunkBatches.withNewId(markers.build())));
  }
}
