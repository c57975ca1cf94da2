package dev.reelhouse.registry.registration;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.base.CharMatcher;
import com.google.common.hash.Hashing;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.sources.FoundSource;
import dev.reelhouse.registry.sources.UploadedPath;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.storage.Location;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Names the segments of converted sources: the source's name and a hash of where it lies, such as
 * {@code talker-3fa2c1d09b}. A source that {@code refresh} has moved keeps the name that it had.
 */
final class ConvertedIds {
  private static final int MAX_NAME_CHARS = 100;
  private static final int HASH_DIGITS = 10;
  private static final Pattern EXTENSION = Pattern.compile("\\.[A-Za-z]\\w*$");
  private static final CharMatcher ODD =
      CharMatcher.forPredicate(Character::isLetterOrDigit).or(CharMatcher.anyOf("_-.")).negate();

  private final Map<String, String> stemsByOrigin = new HashMap<>();
  private final Set<String> taken = new HashSet<>();

  ConvertedIds(Snapshot dataset) {
    for (Layer layer : Snapshot.layersOf(dataset.segments().values())) {
      RegisteredFile.Converter converter = layer.source().conversion();
      if (converter != null) {
        String stem = converter.idStem();
        stemsByOrigin.put(UploadedPath.originOf(layer.source().url()), stem);
        taken.add(stem);
      }
    }
  }

  static String segmentId(String stem, String part) {
    return part.isEmpty() ? stem : stem + "-" + part;
  }

  /** What the ids of a source's segments start with. */
  synchronized String stem(Location source) {
    return stemsByOrigin.computeIfAbsent(
        UploadedPath.originOf(source.toString()),
        origin -> {
          String hash = origin;
          String stem;
          do {
            hash = Hashing.sha256().hashString(hash, UTF_8).toString();
            stem = name(source) + "-" + hash.substring(0, HASH_DIGITS);
          } while (!taken.add(stem));
          return stem;
        });
  }

  /** A name without a letter, such as that of {@code 0.mcap}, gets its folder's in front. */
  private static String name(Location source) {
    String name = EXTENSION.matcher(FoundSource.nameOf(source)).replaceFirst("");
    String url = source.toString();
    if (name.chars().noneMatch(Character::isLetter)) {
      name =
          FoundSource.nameOf(Location.parse(url.substring(0, url.lastIndexOf('/') + 1)))
              + "-"
              + name;
    }
    return Ascii.truncate(ODD.replaceFrom(name, '_'), MAX_NAME_CHARS, "");
  }
}
