package dev.reelhouse.lerobot;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.rrd.schema.Descriptor;
import java.util.List;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;

/**
 * A component that an episode has, with the name and the type that Rerun's own reader gives it.
 *
 * @param item the type of one instance
 */
record Component(Descriptor descriptor, Field item) {
  static final ArrowType FLOAT64 = new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);

  private static final Field BYTES =
      Fields.list("item", Fields.required("item", new ArrowType.Int(8, false)));

  static final Component SCALARS = ofRerun("Scalars", "scalars", "Scalar", item(FLOAT64));
  static final Component NAMES = ofRerun("SeriesLines", "names", "Name", item(Fields.UTF8));
  static final Component TEXT = ofRerun("TextDocument", "text", "Text", item(Fields.UTF8));
  static final Component IMAGE = ofRerun("EncodedImage", "blob", "Blob", BYTES);
  static final Component DEPTH_IMAGE = ofRerun("EncodedDepthImage", "blob", "Blob", BYTES);
  static final Component SAMPLE = ofRerun("VideoStream", "sample", "VideoSample", BYTES);
  static final Component IS_KEYFRAME =
      ofRerun("VideoStream", "is_keyframe", "IsKeyframe", item(Fields.BOOL));
  static final Component CODEC =
      ofRerun("VideoStream", "codec", "VideoCodec", item(new ArrowType.Int(32, false)));

  /** A component of no archetype. */
  static Component named(String name, ArrowType type) {
    return new Component(new Descriptor("", name, ""), item(type));
  }

  private static Component ofRerun(String archetype, String field, String type, Field item) {
    return new Component(
        new Descriptor(
            "rerun.archetypes." + archetype, archetype + ":" + field, "rerun.components." + type),
        item);
  }

  private static Field item(ArrowType type) {
    return Fields.optional("item", type);
  }

  Field field(String entityPath) {
    return descriptor.field(descriptor.component(), entityPath, item, List.of());
  }
}
