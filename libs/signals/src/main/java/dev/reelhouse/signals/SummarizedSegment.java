package dev.reelhouse.signals;

import com.google.protobuf.ByteString;
import com.google.protobuf.CodedInputStream;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Operand;
import dev.reelhouse.filter.OperandValues;
import dev.reelhouse.proto.signals.BlockSummary;
import dev.reelhouse.proto.signals.ColumnSummary;
import dev.reelhouse.proto.signals.FieldSummary;
import dev.reelhouse.proto.signals.LayerSummary;
import dev.reelhouse.proto.signals.SeriesName;
import dev.reelhouse.proto.signals.TimeSummary;
import dev.reelhouse.rrd.rows.StoredLayer;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/**
 * A segment's summaries, and a way to its layers for when the summaries do not settle a question.
 * One thread uses it at a time.
 */
public final class SummarizedSegment {
  private final String id;
  private final List<LayerSummary> summaries;
  private final Supplier<List<StoredLayer>> layers;
  private final Map<String, List<BlockSummary>> parsed = new HashMap<>();

  public SummarizedSegment(
      String id, List<LayerSummary> summaries, Supplier<List<StoredLayer>> layers) {
    this.id = id;
    this.summaries = summaries;
    this.layers = layers;
  }

  /** The blocks of one column in these layers. */
  public static List<BlockSummary> blocks(List<LayerSummary> summaries, String column) {
    List<BlockSummary> blocks = new ArrayList<>();
    for (LayerSummary layer : summaries) {
      for (ColumnSummary summary : layer.getColumnsList()) {
        if (summary.getName().equals(column)) {
          summary.getBlocksList().forEach(block -> blocks.add(parse(block, column)));
        }
      }
    }
    return blocks;
  }

  List<BlockSummary> blocks(String column) {
    return parsed.computeIfAbsent(column, _ -> blocks(summaries, column));
  }

  private static BlockSummary parse(ByteString block, String column) {
    CodedInputStream in = block.newCodedInput();
    in.enableAliasing(true);
    try {
      return BlockSummary.parseFrom(in);
    } catch (IOException e) {
      throw new ReelhouseException(
          ErrorCode.DAMAGED_DATA, "A summary of '" + column + "' cannot be read", e);
    }
  }

  String id() {
    return id;
  }

  List<LayerSummary> summaries() {
    return summaries;
  }

  List<StoredLayer> layers() {
    return layers.get();
  }

  boolean hasClears() {
    return summaries.stream().anyMatch(LayerSummary::getHasClears);
  }

  /** Every position that a path may stand for. Without one, it stands for a cell's only value. */
  Set<Integer> positions(Operand.ValuePath path, Field column) {
    if (!(path.position() instanceof String name)) {
      return Set.of(path.position() instanceof Integer position ? position : 0);
    }
    List<String> nameColumns = OperandValues.seriesNameColumns(column);
    return summaries.stream()
        .flatMap(layer -> layer.getColumnsList().stream())
        .filter(summary -> nameColumns.contains(summary.getName()))
        .flatMap(summary -> summary.getSeriesList().stream())
        .filter(series -> series.getName().equals(name))
        .map(SeriesName::getPosition)
        .collect(Collectors.toSet());
  }

  static @Nullable TimeSummary times(BlockSummary block, String timeline) {
    for (TimeSummary times : block.getTimesList()) {
      if (times.getTimeline().equals(timeline)) {
        return times;
      }
    }
    return null;
  }

  static FieldSummary field(BlockSummary block, String path) {
    for (FieldSummary field : block.getFieldsList()) {
      if (field.getPath().equals(path)) {
        return field;
      }
    }
    return FieldSummary.getDefaultInstance();
  }

  /** The timeline to read a column's blocks on, or null if static cells hide the others. */
  static @Nullable String timeline(List<BlockSummary> blocks, @Nullable String wanted) {
    String best = null;
    for (BlockSummary block : blocks) {
      if (block.getTimesCount() == 0) {
        return null;
      }
      for (TimeSummary times : block.getTimesList()) {
        if (best == null || Timelines.PREFERENCE.compare(times.getTimeline(), best) < 0) {
          best = times.getTimeline();
        }
      }
    }
    return wanted == null ? best : wanted;
  }

  /**
   * The blocks that hold exactly the cells which the row engine gives on a timeline. Null if one
   * cell may hide another, by having the same time, by being static or by being a Clear.
   */
  @Nullable List<BlockSummary> visible(List<BlockSummary> blocks, @Nullable String timeline) {
    if (hasClears()) {
      return null;
    }
    if (timeline == null) {
      return blocks.size() == 1 && blocks.getFirst().getCells() == 1 ? blocks : null;
    }
    List<BlockSummary> visible = new ArrayList<>(blocks.size());
    List<TimeSummary> ranges = new ArrayList<>(blocks.size());
    for (BlockSummary block : blocks) {
      TimeSummary times = times(block, timeline);
      if (times != null) {
        if (block.getCells() > 1 && times.getLeastGap() == 0) {
          return null;
        }
        visible.add(block);
        ranges.add(times);
      }
    }
    ranges.sort(Comparator.comparingLong(TimeSummary::getStart));
    for (int i = 1; i < ranges.size(); i++) {
      if (ranges.get(i).getStart() <= ranges.get(i - 1).getEnd()) {
        return null;
      }
    }
    return visible;
  }
}
