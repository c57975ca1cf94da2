package dev.reelhouse.registry.previews;

import com.google.common.base.Ascii;
import com.google.common.collect.MinMaxPriorityQueue;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.memory.MemoryAccount;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.common.memory.Reservation;
import dev.reelhouse.filter.CellValues;
import dev.reelhouse.proto.browse.LogLine;
import dev.reelhouse.proto.browse.Plot;
import dev.reelhouse.proto.browse.SegmentSignals;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.FieldSummary;
import dev.reelhouse.proto.signals.PositionSummary;
import dev.reelhouse.proto.signals.TimeSummary;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Segment;
import dev.reelhouse.registry.derived.LayerOpener;
import dev.reelhouse.registry.signals.LayerSummaries;
import dev.reelhouse.rrd.Chunk;
import dev.reelhouse.rrd.index.Outline;
import dev.reelhouse.rrd.rows.StoredLayer;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.signals.NumericFields;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntToDoubleFunction;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** A segment's signals and log on one timeline. Long signals are drawn from their summaries. */
@Component
public final class SegmentPlots {
  private static final int MAX_PLOTS = 12;
  private static final int MAX_LOG_LINES = 1000;
  private static final int MAX_LINE_CHARS = 500;

  /** A summary's block that covers more parts than this is too coarse, and its values are read. */
  private static final int MAX_BLOCK_PARTS = 4;

  private static final Set<String> SCALARS = Set.of("Scalars:scalars");
  private static final Set<String> LOG = Set.of("TextLog:text");

  private record Signal(Layer layer, Field field, Function<Layer, StoredLayer> open) {
    ComponentChunks chunks() {
      return ComponentChunks.of(open.apply(layer), field);
    }
  }

  private final LayerSummaries summaries;
  private final LayerOpener opener;
  private final MemoryAccount reading;

  SegmentPlots(LayerSummaries summaries, LayerOpener opener, MemoryBudget budget) {
    this.summaries = summaries;
    this.opener = opener;
    reading = budget.account("plots", budget.heapBytes() / 3);
  }

  public SegmentSignals draw(long storageId, Segment segment, Outline.Range range) {
    SegmentSignals.Builder reply = SegmentSignals.newBuilder().setParts(Envelopes.PARTS);
    // One job makes all missing summaries. A live segment would otherwise wait for one per part.
    summaries.await(storageId, segment);
    Function<Layer, StoredLayer> open = opener.among(segment.layers());
    List<Signal> signals = new ArrayList<>();
    for (Layer layer : segment.layers()) {
      layer.schema().fields().stream()
          .filter(field -> !NumericFields.of(field).isEmpty())
          .forEach(field -> signals.add(new Signal(layer, field, open)));
    }
    signals.sort(
        Comparator.comparing((Signal signal) -> !ComponentChunks.isOneOf(signal.field, SCALARS))
            .thenComparing(signal -> signal.field.getName()));
    // A stream has one column in many layers.
    Map<String, List<Signal>> byColumn = new LinkedHashMap<>();
    signals.forEach(
        signal ->
            byColumn.computeIfAbsent(signal.field.getName(), _ -> new ArrayList<>()).add(signal));
    for (List<Signal> column : byColumn.values()) {
      Plot plot = plot(storageId, column, range);
      if (plot.getSeriesCount() > 0 && reply.getPlotsCount() == MAX_PLOTS) {
        reply.setMorePlots(true);
        break;
      } else if (plot.getSeriesCount() > 0) {
        reply.addPlots(plot);
      }
    }
    addLog(segment, open, range.timeline().name(), reply);
    return reply.build();
  }

  private Plot plot(long storageId, List<Signal> column, Outline.Range range) {
    Envelopes envelopes = new Envelopes(range.start(), range.end());
    boolean drawn = false;
    for (Signal signal : column) {
      Rpcs.checkNotCancelled();
      drawn |= add(storageId, signal, range.timeline().name(), envelopes);
    }
    if (!drawn) {
      return Plot.getDefaultInstance();
    }
    Signal first = column.getFirst();
    return envelopes.encode(
        first.field.getName(),
        ComponentChunks.isOneOf(first.field, SCALARS)
            ? first.chunks().sibling("SeriesLines:names").firstCell()
            : List.of());
  }

  /** False if the layer has no values of the signal on this timeline. */
  private boolean add(long storageId, Signal signal, String timeline, Envelopes envelopes) {
    String column = signal.field.getName();
    List<BlockSummary> blocks =
        summaries.blocks(storageId, signal.layer, column).stream()
            .filter(block -> !times(block, timeline).isEmpty())
            .filter(block -> block.getFieldsList().stream().noneMatch(FieldSummary::getTooWide))
            .toList();
    if (blocks.isEmpty()) {
      return false;
    }
    ComponentChunks chunks = signal.chunks();
    if (blocks.stream()
        .map(block -> times(block, timeline).getFirst())
        .allMatch(
            time ->
                envelopes.part(time.getEnd()) - envelopes.part(time.getStart())
                    < MAX_BLOCK_PARTS)) {
      blocks.forEach(block -> addBlock(block, times(block, timeline).getFirst(), envelopes));
    } else {
      List<List<String>> paths = NumericFields.of(signal.field);
      read(chunks, chunk -> addValues(chunks, chunk, paths, timeline, envelopes));
    }
    return true;
  }

  private static List<TimeSummary> times(BlockSummary block, String timeline) {
    return block.getTimesList().stream()
        .filter(time -> time.getTimeline().equals(timeline))
        .toList();
  }

  private static void addBlock(BlockSummary block, TimeSummary time, Envelopes envelopes) {
    for (FieldSummary field : block.getFieldsList()) {
      for (int position = 0; position < field.getPositionsCount(); position++) {
        PositionSummary values = field.getPositions(position);
        if (values.getCount() > 0) {
          envelopes.add(
              field.getPath(),
              position,
              time.getStart(),
              time.getEnd(),
              values.getMin(),
              values.getMax());
        }
      }
    }
  }

  private static void addValues(
      ComponentChunks chunks,
      Chunk chunk,
      List<List<String>> paths,
      String timeline,
      Envelopes envelopes) {
    Column cells = chunks.cells(chunk);
    Column times = ComponentChunks.times(chunk, timeline);
    if (cells == null || times == null) {
      return;
    }
    for (List<String> path : paths) {
      String name = NumericFields.name(path);
      CellValues values = new CellValues(cells, path);
      IntToDoubleFunction numbers = CellValues.doubles(values.values());
      for (int row = 0; row < cells.length(); row++) {
        long time = times.getLong(row);
        values.forEach(
            row,
            (position, at) -> {
              double value = at < 0 ? Double.NaN : numbers.applyAsDouble(at);
              envelopes.add(name, position, time, time, value, value);
            });
      }
    }
  }

  private void addLog(
      Segment segment,
      Function<Layer, StoredLayer> open,
      String timeline,
      SegmentSignals.Builder reply) {
    MinMaxPriorityQueue<LogLine> first =
        MinMaxPriorityQueue.orderedBy(Comparator.comparingLong(LogLine::getTime))
            .maximumSize(MAX_LOG_LINES)
            .create();
    for (Layer layer : segment.layers()) {
      for (Field field : layer.schema().fields()) {
        if (!ComponentChunks.isOneOf(field, LOG)) {
          continue;
        }
        ComponentChunks texts = ComponentChunks.of(open.apply(layer), field);
        ComponentChunks levels = texts.sibling("TextLog:level");
        read(
            texts,
            chunk -> {
              Column times = ComponentChunks.times(chunk, timeline);
              for (int row = 0; times != null && row < chunk.rows(); row++) {
                if (texts.value(chunk, row) instanceof String text) {
                  reply.setTotalLogLines(reply.getTotalLogLines() + 1);
                  first.add(
                      LogLine.newBuilder()
                          .setTime(times.getLong(row))
                          .setLevel(
                              levels.value(chunk, row) instanceof String level
                                  ? Ascii.truncate(level, 20, "…")
                                  : "")
                          .setText(Ascii.truncate(text, MAX_LINE_CHARS, "…"))
                          .build());
                }
              }
            });
      }
    }
    while (!first.isEmpty()) {
      reply.addLog(first.removeFirst());
    }
  }

  private void read(ComponentChunks chunks, Consumer<Chunk> visitor) {
    try (Reservation _ = reading.reserve(Math.min(chunks.readingBytes(), reading.limitBytes()))) {
      chunks
          .layer()
          .forEachChunk(
              chunks.numbers(),
              chunk -> {
                Rpcs.checkNotCancelled();
                visitor.accept(chunk);
              });
    }
  }
}
