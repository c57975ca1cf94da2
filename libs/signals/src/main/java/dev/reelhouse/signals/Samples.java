package dev.reelhouse.signals;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.proto.signals.PositionSummary;
import java.nio.ByteBuffer;
import java.util.List;

/** The sample in a {@link PositionSummary}: every so manyth value, in sorted order. */
final class Samples {
  /** Descending. The first makes a sample 4% of the values' size. */
  static final List<Integer> STRIDES = List.of(25, 5, 1);

  /** With fewer, the samples of 100,000 short episodes would be too coarse for their quantiles. */
  private static final int LEAST_VALUES = 4;

  private Samples() {}

  static int strideFor(long count) {
    for (int stride : STRIDES) {
      if (count >= (long) LEAST_VALUES * stride) {
        return stride;
      }
    }
    return 1;
  }

  /** {@code sorted} starts with the values that the summary counts. */
  static void write(double[] sorted, int stride, int first, PositionSummary.Builder summary) {
    int count = (int) summary.getCount();
    boolean fitsFloats = true;
    for (int i = first; i < count; i += stride) {
      fitsFloats &= (float) sorted[i] == sorted[i];
    }
    int size = Math.ceilDiv(count - first, stride) * (fitsFloats ? Float.BYTES : Double.BYTES);
    ByteBuffer sample = ByteBuffer.allocate(size).order(LITTLE_ENDIAN);
    for (int i = first; i < count; i += stride) {
      if (fitsFloats) {
        sample.putFloat((float) sorted[i]);
      } else {
        sample.putDouble(sorted[i]);
      }
    }
    summary.setStride(stride);
    if (fitsFloats) {
      summary.setFloats(UnsafeByteOperations.unsafeWrap(sample.array()));
    } else {
      summary.setDoubles(UnsafeByteOperations.unsafeWrap(sample.array()));
    }
  }

  static double[] read(PositionSummary summary) {
    boolean isFloats = summary.hasFloats();
    ByteString stored = isFloats ? summary.getFloats() : summary.getDoubles();
    ByteBuffer bytes = stored.asReadOnlyByteBuffer().slice().order(LITTLE_ENDIAN);
    double[] values = new double[stored.size() / (isFloats ? Float.BYTES : Double.BYTES)];
    for (int i = 0; i < values.length; i++) {
      values[i] = isFloats ? bytes.getFloat(i * Float.BYTES) : bytes.getDouble(i * Double.BYTES);
    }
    return values;
  }
}
