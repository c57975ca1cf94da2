package dev.reelhouse.lerobot;

import dev.reelhouse.lerobot.parquet.ParquetColumn;
import dev.reelhouse.rrd.schema.EntityPaths;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Converts a feature whose rows are lists of annotations. Each goes to the entity {@code
 * /FEATURE/STYLE/ROLE/CAMERA}, without the parts that it lacks.
 */
final class LanguageFeatures {
  /** Every row of this feature repeats all the episode's annotations, each with its own time. */
  private static final String PERSISTENT = "language_persistent";

  private static final List<String> PATH_MEMBERS = List.of("style", "role", "camera");
  private static final List<String> MEMBERS =
      List.of("style", "role", "camera", "content", "timestamp", "tool_calls");

  private record TimedText(long time, String text) {}

  private LanguageFeatures() {}

  static void write(Feature feature, EpisodeRows rows, EpisodeOutput output) {
    Map<String, ParquetColumn> members = new HashMap<>();
    for (String name : MEMBERS) {
      if (rows.member(feature, name) instanceof ParquetColumn column) {
        members.put(name, column);
      }
    }
    if (members.size() < rows.file().leavesOf(feature.key()).size()) {
      output.warn(
          "'%s' has members of an unknown form, which were left out".formatted(feature.key()));
    }
    boolean isPersistent = feature.key().equals(PERSISTENT);
    Map<String, List<TimedText>> entities = new TreeMap<>();
    for (int i = 0; i < rows.length() && (!isPersistent || entities.isEmpty()); i++) {
      for (Map<String, @Nullable Object> annotation : annotations(members, rows.first() + i)) {
        double seconds = annotation.get("timestamp") instanceof Double given ? given : 0;
        long time = isPersistent ? rows.timeAt(seconds) : rows.times()[i];
        add(feature, annotation, time, entities);
      }
    }
    entities.forEach(
        (path, texts) -> {
          ChunkWriter chunks = new ChunkWriter(output, path, rows.timeline(), Component.TEXT);
          texts.sort(Comparator.comparingLong(TimedText::time));
          for (TimedText text : texts) {
            chunks.instances().addString(text.text());
            chunks.endRow(text.time());
          }
          chunks.flush();
        });
  }

  /** Puts the structs of a row together from their members' lists. */
  private static List<Map<String, @Nullable Object>> annotations(
      Map<String, ParquetColumn> members, long row) {
    List<Map<String, @Nullable Object>> annotations = new ArrayList<>();
    members.forEach(
        (name, column) -> {
          List<?> values = column.value(row) instanceof List<?> list ? list : List.of();
          for (int i = 0; i < values.size(); i++) {
            if (i == annotations.size()) {
              annotations.add(new HashMap<>());
            }
            annotations.get(i).put(name, values.get(i));
          }
        });
    return annotations;
  }

  private static void add(
      Feature feature,
      Map<String, @Nullable Object> annotation,
      long time,
      Map<String, List<TimedText>> entities) {
    StringBuilder path = new StringBuilder(feature.key());
    for (String member : PATH_MEMBERS) {
      if (annotation.get(member) instanceof String part) {
        path.append('/').append(part);
      }
    }
    if (annotation.get("content") instanceof String content) {
      texts(entities, path.toString()).add(new TimedText(time, content));
    }
    if (annotation.get("tool_calls") instanceof List<?> calls && !calls.isEmpty()) {
      String lines = calls.stream().map(String::valueOf).collect(Collectors.joining("\n"));
      texts(entities, path + "/tool_calls").add(new TimedText(time, lines));
    }
  }

  private static List<TimedText> texts(Map<String, List<TimedText>> entities, String path) {
    return entities.computeIfAbsent(EntityPaths.canonical(path), _ -> new ArrayList<>());
  }
}
