package dev.reelhouse.cli.serve;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.Location;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;

/** The value of {@code --dataset} or {@code --table}: a place, and the entry that it becomes. */
public record NamedSource(String name, Location location) {
  /** Reads {@code [NAME=]PATH_OR_URL}. The name defaults to the path's last part. */
  static NamedSource parse(String text) {
    int equals = text.indexOf('=');
    // A name has no slash, so ./year=2026 is a path.
    boolean named = equals >= 0 && text.lastIndexOf('/', equals) < 0;
    String place = named ? text.substring(equals + 1) : text;
    if (place.isEmpty()) {
      throw ReelhouseException.invalid("Expected [NAME=]PATH, but got '" + text + "'");
    }
    Location location = Location.ofPathOrUrl(place);
    if (location instanceof Location.File(Path path) && !Files.isDirectory(path)) {
      throw ReelhouseException.notFound("No such folder: " + path);
    }
    return new NamedSource(named ? text.substring(0, equals) : lastPart(location), location);
  }

  private static String lastPart(Location location) {
    return switch (location) {
      case Location.File(Path path) -> Objects.toString(path.normalize().getFileName(), "");
      case Location.S3(String bucket, String key) ->
          (bucket + "/" + key).replaceAll("/+$", "").replaceAll(".*/", "");
    };
  }
}
