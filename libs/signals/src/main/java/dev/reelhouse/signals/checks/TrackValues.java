package dev.reelhouse.signals.checks;

import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.filter.CellValues;
import dev.reelhouse.proto.checks.Anomaly;
import dev.reelhouse.proto.checks.TrackProfile;
import dev.reelhouse.signals.NumericFields;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.arrow.vector.types.pojo.ArrowType;

/** The floating-point values of a column's cells. Integers are counters and modes, not signals. */
final class TrackValues {
  /** Wider cells are scans and point clouds, in which NaN means that nothing was hit. */
  private static final int MAX_POSITIONS = 128;

  /** The values of one struct field, cell after cell. */
  private static final class FieldValues {
    double[] values = new double[256];
    int size;
    int width;
    int cells;
    boolean isRagged;

    void add(double value) {
      if (size == values.length) {
        values = Arrays.copyOf(values, 2 * size);
      }
      values[size++] = value;
    }
  }

  private final Map<String, FieldValues> fields = new TreeMap<>();
  private final Set<String> tooWide = new HashSet<>();
  private int[] nans = new int[0];
  private int cells;

  /** Adds the cells in some rows. */
  void add(Column column, int[] rows) {
    if (cells + rows.length > nans.length) {
      nans = Arrays.copyOf(nans, 2 * (cells + rows.length));
    }
    for (List<String> path : NumericFields.inCells(column.field())) {
      CellValues source = new CellValues(column, path);
      if (source.values().field().getType() instanceof ArrowType.FloatingPoint) {
        add(NumericFields.name(path), source, rows);
      }
    }
    cells += rows.length;
  }

  private void add(String path, CellValues source, int[] rows) {
    FieldValues field = fields.computeIfAbsent(path, _ -> new FieldValues());
    Column numbers = source.values();
    for (int i = 0; i < rows.length && !tooWide.contains(path); i++) {
      int cell = cells + i;
      int width =
          source.forEach(
              rows[i],
              (position, row) -> {
                if (position < MAX_POSITIONS) {
                  double value = row < 0 ? Double.NaN : numbers.getDouble(row);
                  nans[cell] += row >= 0 && Double.isNaN(value) ? 1 : 0;
                  field.add(value);
                }
              });
      if (width > MAX_POSITIONS) {
        tooWide.add(path);
        Arrays.fill(nans, 0);
      }
      field.isRagged |= field.cells++ > 0 && width != field.width;
      field.width = width;
    }
  }

  long size() {
    return fields.values().stream().mapToLong(field -> field.size).sum();
  }

  /** Profiles the cells in this order. In the result, a time is an index into {@code order}. */
  TrackProfile profile(int[] order) {
    TrackProfile.Builder profile = TrackProfile.newBuilder();
    if (fields.isEmpty()) {
      return profile.build();
    }
    addNans(order, profile);
    double[] values = new double[order.length];
    int[] places = new int[order.length];
    fields.forEach(
        (path, field) -> {
          if (!isRegular(path, field)) {
            return;
          }
          byte[] traits = new byte[field.width];
          for (int position = 0; position < field.width; position++) {
            int size = 0;
            for (int place = 0; place < order.length; place++) {
              values[size] = field.values[order[place] * field.width + position];
              places[size] = place;
              size += Double.isFinite(values[size]) ? 1 : 0;
            }
            if (size >= SignalShape.LEAST_VALUES) {
              SignalShape shape = new SignalShape(values, size);
              traits[position] = (byte) shape.traits();
              SignalShape.Cells around =
                  (place, tolerance) ->
                      mayFlip(order[places[place - 1]], order[places[place]], tolerance);
              addShape(shape, around, path, position, places, profile);
              if ((shape.traits() & SignalShape.CONSTANT) == 0) {
                profile.setDigest(31 * profile.getDigest() + digest(values, size));
              }
            }
          }
          profile.addFieldsBuilder().setPath(path).setTraits(ByteString.copyFrom(traits));
        });
    return profile.build();
  }

  private boolean isRegular(String path, FieldValues field) {
    return !field.isRagged && field.cells == cells && !tooWide.contains(path);
  }

  /** A rotation's three or four values change their signs together. One alone may be its part. */
  private boolean mayFlip(int before, int after, double tolerance) {
    int width = 0;
    int mirrored = 0;
    for (var entry : fields.entrySet()) {
      FieldValues field = entry.getValue();
      for (int i = 0; i < field.width && isRegular(entry.getKey(), field); i++) {
        double sum = field.values[before * field.width + i] + field.values[after * field.width + i];
        mirrored += Math.abs(sum) < tolerance ? 1 : 0;
        width++;
      }
    }
    return width == 1 || mirrored >= 3;
  }

  private static long digest(double[] values, int size) {
    ByteBuffer bytes = ByteBuffer.allocate(size * Double.BYTES);
    bytes.asDoubleBuffer().put(values, 0, size);
    return Hashing.farmHashFingerprint64().hashBytes(bytes.array()).asLong();
  }

  private void addNans(int[] order, TrackProfile.Builder profile) {
    int least = Arrays.stream(order).map(cell -> nans[cell]).min().orElse(0);
    profile.setLeastNans(least);
    for (int from = 0; from < order.length; from++) {
      int to = from;
      while (to < order.length && nans[order[to]] > least) {
        to++;
      }
      if (to > from) {
        profile.addAnomalies(Cadence.anomaly(Anomaly.Kind.NAN, from, to - 1, to - from));
        from = to;
      }
    }
  }

  private static void addShape(
      SignalShape shape,
      SignalShape.Cells cells,
      String field,
      int position,
      int[] places,
      TrackProfile.Builder profile) {
    for (Anomaly anomaly : shape.anomalies(cells)) {
      int start = places[(int) anomaly.getStart()];
      int end = places[(int) anomaly.getEnd()];
      boolean crossesNans = end - start > anomaly.getEnd() - anomaly.getStart();
      if (anomaly.getKind() != Anomaly.Kind.JUMP || !crossesNans) {
        profile.addAnomalies(
            anomaly.toBuilder().setStart(start).setEnd(end).setField(field).setPosition(position));
      }
    }
    if (shape.showsMotion()) {
      long start = places[shape.stillUntil(true)];
      profile
          .setMotionStart(
              profile.hasMotionStart() ? Math.min(start, profile.getMotionStart()) : start)
          .setMotionEnd(Math.max(places[shape.stillUntil(false)], profile.getMotionEnd()));
    }
  }
}
