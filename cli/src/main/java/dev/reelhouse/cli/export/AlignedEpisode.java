package dev.reelhouse.cli.export;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Lists;
import com.google.common.collect.Sets;
import com.google.common.primitives.Longs;
import dev.reelhouse.arrow.ColumnBuilder;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/** A span of a segment as rows at one rate, in which each feature has its latest value. */
final class AlignedEpisode implements AutoCloseable {
  /** A value or a picture that is held for longer is worth a warning. */
  static final int STALL_SECONDS = 2;

  private static final int MAX_ROWS = 2_000_000;
  private static final int ROWS_AT_A_TIME = 50_000;

  final String segment;
  final List<CameraClip> clips = new ArrayList<>();
  final List<String> tasks = new ArrayList<>();
  final List<ColumnBuilder> columns = new ArrayList<>();

  /** What rows repeat for too long, such as {@code picture of /cam}. */
  final Set<String> stalled = new HashSet<>();

  private final ExportSource source;
  private final LeRobotMapping mapping;
  private final ExportSource.TimeSpan span;
  private final List<Field> fields;
  private final Set<String> sources = new LinkedHashSet<>();
  private final Set<String> names = new LinkedHashSet<>();

  /** The series names that the episode began with, by column. */
  private final Map<String, List<?>> firstNames = new HashMap<>();

  AlignedEpisode(
      ExportSource source, LeRobotMapping mapping, String segment, ExportSource.TimeSpan span) {
    this.source = source;
    this.mapping = mapping;
    this.segment = segment;
    this.span = span;
    fields = mapping.tabular.stream().map(TabularFeature::field).toList();
    fields.forEach(field -> columns.add(new ColumnBuilder(field)));
    for (TabularFeature feature : mapping.tabular) {
      for (FeatureSource each : feature.sources()) {
        sources.add(each.column());
        if (each.namesColumn() != null) {
          names.add(each.namesColumn());
        }
      }
    }
  }

  int length() {
    return tasks.size();
  }

  void read(Path scratch) {
    try {
      double period = mapping.period(segment);
      for (LeRobotMapping.CameraFeature camera : mapping.cameras) {
        clips.add(new CameraClip(camera, mapping.fps, scratch));
        clips.getLast().fetch(mapping, segment, span);
      }
      long[] times = rowTimes(period);
      readRows(times);
      if (tasks.isEmpty()) {
        throw ReelhouseException.invalid("At no time do all of " + sources + " have a value");
      }
      long[] kept = Arrays.copyOfRange(times, times.length - length(), times.length);
      findStalledColumns(kept, period);
      for (CameraClip clip : clips) {
        clip.align(kept);
        if (clip.longestHold > STALL_SECONDS * mapping.fps) {
          stalled.add("picture of " + clip.camera.entity());
        }
      }
    } catch (ReelhouseException e) {
      throw new ReelhouseException(
          e.code(), "Cannot export segment '%s'. %s".formatted(segment, e.getMessage()), e);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** From when the last of the entities begins until the last one ends. */
  private long[] rowTimes(double period) {
    Set<String> entities = new HashSet<>();
    sources.forEach(column -> entities.add(mapping.entityOf(column)));
    mapping.cameras.forEach(camera -> entities.add(camera.entity()));
    LongSummaryStatistics starts = new LongSummaryStatistics();
    LongSummaryStatistics ends = new LongSummaryStatistics();
    clips.forEach(clip -> starts.accept(clip.firstTime()));
    source
        .query(List.of(segment), "op", "stats")
        .forEachRow(
            row -> {
              if (entities.contains(row.apply("entity_path"))
                  && mapping.timeline.name().equals(row.apply("timeline"))
                  && row.apply("start") instanceof Long start
                  && row.apply("end") instanceof Long end) {
                starts.accept(start);
                ends.accept(end);
              }
            });
    long first = Math.max(span.start(), starts.getMax());
    long last = Math.min(span.end(), ends.getMax());
    if (first > last) {
      return new long[0];
    }
    // Whoever logged at this very rate rounded each time, perhaps upwards and perhaps to a float.
    double slack = period / 1000;
    double rows =
        last - first < 0
            ? Double.MAX_VALUE
            : Math.floor(((double) (last - first) + slack) / period) + 1;
    if (rows > MAX_ROWS) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "Its times from %d to %d would give more than %d rows".formatted(first, last, MAX_ROWS));
    }
    // Rows in step with a camera at this rate would repeat a picture whenever the next came late.
    long jitter =
        clips.stream()
            .filter(clip -> clip.firstTime() == first)
            .mapToLong(clip -> clip.jitter(period))
            .max()
            .orElse(0);
    double delay = Math.max(slack, (double) jitter);
    return LongStream.range(0, (long) rows)
        .map(row -> Math.min(span.end(), first + (long) (row * period + delay)))
        .toArray();
  }

  private void readRows(long[] times) {
    if (mapping.taskColumn != null) {
      sources.add(mapping.taskColumn);
    }
    for (List<Long> part : Lists.partition(Longs.asList(times), ROWS_AT_A_TIME)) {
      if (sources.isEmpty()) {
        part.forEach(_ -> tasks.add(requireNonNull(mapping.task)));
        continue;
      }
      latestAt(part, Sets.union(sources, names), null).forEachRow(this::addRow);
    }
  }

  /** Looks about four times a second. */
  private void findStalledColumns(long[] times, double period) {
    Set<String> columns = new HashSet<>(sources);
    columns.remove(mapping.taskColumn);
    int stride = Math.max(1, (int) (mapping.fps / 4));
    List<Long> some =
        IntStream.iterate(times.length - 1, row -> row >= 0, row -> row - stride)
            .mapToObj(row -> times[row])
            .toList();
    long tolerance = (long) (STALL_SECONDS * mapping.fps * period);
    for (List<Long> part :
        Lists.partition(columns.isEmpty() ? List.<Long>of() : some.reversed(), ROWS_AT_A_TIME)) {
      latestAt(part, columns, tolerance)
          .forEachRow(
              row ->
                  columns.stream()
                      .filter(column -> row.apply(column) == null)
                      .forEach(column -> stalled.add("value of " + column)));
    }
  }

  private FlightCalls.Answer latestAt(
      List<Long> times, Set<String> columns, @Nullable Long tolerance) {
    return source.query(
        List.of(segment),
        "index",
        mapping.timeline.name(),
        "entities",
        LeRobotMapping.EVERYTHING,
        "columns",
        columns,
        "values",
        Map.of(segment, times),
        "fill_latest_at",
        true,
        "tolerance",
        tolerance);
  }

  private void addRow(Function<String, @Nullable Object> row) {
    Object time = requireNonNull(row.apply(mapping.timeline.name()));
    Map<String, Object> cells = new HashMap<>();
    for (String column : sources) {
      Object cell = row.apply(column);
      if (cell == null || cell.equals(List.of())) {
        if (tasks.isEmpty()) {
          return; // The episode has not begun.
        }
        throw ReelhouseException.invalid("'%s' is cleared at %s".formatted(column, time));
      }
      cells.put(column, cell);
    }
    for (int i = 0; i < fields.size(); i++) {
      TabularFeature feature = mapping.tabular.get(i);
      List<@Nullable Object> values = new ArrayList<>();
      for (FeatureSource each : feature.sources()) {
        List<@Nullable Object> own = each.values(cells.get(each.column()));
        if (each.namesColumn() != null
            && row.apply(each.namesColumn()) instanceof List<?> series
            && series.size() == own.size()
            && !goesByPosition(each, series)) {
          own = each.inOrder(own, series, time);
        }
        values.addAll(own);
      }
      if (values.size() != feature.width()) {
        throw ReelhouseException.invalid(
            "%s has %d values at %s, and '%s' has %d"
                .formatted(feature.sources(), values.size(), time, feature.key(), feature.width()));
      }
      feature.add(fields.get(i), columns.get(i), values.iterator());
    }
    String task =
        mapping.task != null
            ? mapping.task
            : String.valueOf(((List<?>) requireNonNull(cells.get(mapping.taskColumn))).getFirst());
    tasks.add(!tasks.isEmpty() && tasks.getLast().equals(task) ? tasks.getLast() : task);
  }

  /** Names that change within an episode are no new names, but another publisher's joints. */
  private boolean goesByPosition(FeatureSource each, List<?> series) {
    boolean isFirst = firstNames.putIfAbsent(each.column(), series) == null;
    if (!series.equals(firstNames.get(each.column())) || !each.isRenamed(series)) {
      return false;
    }
    if (isFirst) {
      mapping.warnings.add(
          "'%s' has other series names in some segments, whose values were taken by position"
              .formatted(each.column()));
    }
    return true;
  }

  @Override
  public void close() throws IOException {
    for (CameraClip clip : clips) {
      clip.close();
    }
  }
}
