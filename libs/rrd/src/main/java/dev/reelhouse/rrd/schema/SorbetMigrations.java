package dev.reelhouse.rrd.schema;

import dev.reelhouse.arrow.Fields;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/**
 * Brings the description of old chunks up to date. Stored bytes are served as they are, because
 * clients migrate what they read, so schemas and indexes must say what clients will then see.
 *
 * <p>Steps after Sorbet 0.1.3 that touch only blueprints are left to clients, which apply them to
 * manifests as well.
 */
public final class SorbetMigrations {
  private static final Pattern VERSION = Pattern.compile("0\\.(\\d)\\.(\\d{1,2})");
  private static final String ARCHETYPES = "rerun.archetypes.";
  private static final String COMPONENTS = "rerun.components.";
  private static final Set<String> PLURAL_ARCHETYPES =
      Set.of(ARCHETYPES + "Scalar", ARCHETYPES + "SeriesLine", ARCHETYPES + "SeriesPoint");
  private static final Set<String> PLURAL_FIELDS =
      Set.of("scalar", "color", "width", "name", "marker", "marker_size");
  private static final Set<String> POSES =
      Set.of("Translation3D", "RotationAxisAngle", "RotationQuat", "Scale3D", "TransformMat3x3");

  /** Footers carry no version. They came with Sorbet 0.1.2. */
  public static final SorbetMigrations FOOTER = new SorbetMigrations(102);

  /** The Sorbet version 0.x.y as 100x + y. */
  private final int version;

  private SorbetMigrations(int version) {
    this.version = version;
  }

  /** The steps for a chunk with this schema metadata. */
  public static SorbetMigrations of(Map<String, String> metadata) {
    String text = metadata.get(Sorbet.VERSION);
    if (text == null) {
      boolean dotted = metadata.keySet().stream().anyMatch(key -> key.startsWith("rerun."));
      return new SorbetMigrations(metadata.containsKey("rerun:version") && !dotted ? 2 : 1);
    }
    Matcher parts = VERSION.matcher(text);
    return new SorbetMigrations(
        parts.matches()
            ? 100 * Integer.parseInt(parts.group(1)) + Integer.parseInt(parts.group(2))
            : Integer.MAX_VALUE);
  }

  /** Metadata with today's spelling of its keys. */
  public Map<String, String> keys(Map<String, String> metadata) {
    if (version >= 100) {
      return metadata;
    }
    Map<String, String> renamed = new HashMap<>();
    metadata.forEach((key, value) -> renamed.put(key.replaceFirst("^rerun\\.", "rerun:"), value));
    return renamed;
  }

  public Field field(Field field) {
    return version >= 100 ? field : Fields.withMetadata(field, keys(field.getMetadata()));
  }

  public String entityPath(String canonical) {
    return version < 100 && canonical.equals("/__properties/recording")
        ? EntityPaths.PROPERTIES
        : canonical;
  }

  /** Today's descriptor of a component column as it is stored, or null if it no longer exists. */
  public @Nullable Descriptor descriptor(Field stored) {
    Descriptor descriptor =
        version < 100 && !stored.getMetadata().containsKey(Sorbet.COMPONENT)
            ? fromDottedKeys(stored)
            : Descriptor.of(stored);
    if (version < 101) {
      String indicator = field(stored).getMetadata().get("rerun:is_indicator");
      String name = descriptor.component();
      if (indicator == null
          ? name.startsWith(COMPONENTS) && name.endsWith("Indicator")
          : indicator.equals("true")) {
        return null;
      }
    }
    return rename(descriptor);
  }

  private Descriptor fromDottedKeys(Field stored) {
    Map<String, String> metadata = stored.getMetadata();
    String archetype = metadata.getOrDefault("rerun.archetype", "");
    String field = metadata.getOrDefault("rerun.archetype_field", "");
    String type = metadata.getOrDefault("rerun.component", "");
    if (version < 2 && PLURAL_ARCHETYPES.contains(archetype)) {
      archetype += "s";
      field += PLURAL_FIELDS.contains(field) ? "s" : "";
    }
    archetype = archetype.replace("RecordingProperties", "RecordingInfo");
    String name = stored.getName();
    if (name.endsWith("Indicator")) {
      String full = name.startsWith("rerun.") ? name : COMPONENTS + name;
      return new Descriptor("", type.isEmpty() ? full : type, "");
    }
    if (type.isEmpty()) {
      return new Descriptor("", name, "");
    }
    if (field.isEmpty()) {
      boolean bare = archetype.isEmpty() || type.endsWith("Indicator");
      return bare ? new Descriptor("", type, "") : new Descriptor(archetype, type, type);
    }
    String owner =
        archetype.startsWith("rerun.") ? Descriptor.shortArchetype(archetype) : archetype;
    return new Descriptor(archetype, archetype.isEmpty() ? field : owner + ":" + field, type);
  }

  private Descriptor rename(Descriptor old) {
    String archetype = old.archetype();
    String component = old.component();
    String type = old.type();
    if (version < 102) {
      String pose = COMPONENTS + "Pose";
      if (type.startsWith(pose) && POSES.contains(type.substring(pose.length()))) {
        type = COMPONENTS + type.substring(pose.length());
      }
      if (component.equals("Transform3D:axis_length")) {
        archetype = ARCHETYPES + "TransformAxes3D";
        component = "TransformAxes3D:axis_length";
      } else if (component.equals("CoordinateFrame:frame_id")) {
        component = "CoordinateFrame:frame";
      }
    }
    if (version < 103 && type.equals(COMPONENTS + "SeriesVisible")) {
      type = COMPONENTS + "Visible";
    }
    return new Descriptor(archetype, component, type);
  }
}
