package dev.reelhouse.registry.sources;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.storage.Location;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.util.StringUtils;

/**
 * A location that leads through an upload manifest (see {@code uploads.proto}).
 *
 * @param uploadFolder what the manifest's keys are relative to
 * @param path a file or a folder in the manifest, without a slash at either end
 */
public record UploadedPath(Location uploadFolder, Location manifest, String path) {
  private static final String EXTENSION = ".reelhouse-upload";
  private static final Pattern URL =
      Pattern.compile("((.+?)/manifests/[0-9a-f]{32}\\.reelhouse-upload)/(.+?)/?");

  /** Null for an ordinary location. */
  public static @Nullable UploadedPath of(Location location) {
    String url = location.toString();
    Matcher parts = URL.matcher(url);
    return url.contains(EXTENSION) && parts.matches()
        ? new UploadedPath(
            Location.parse(parts.group(2)),
            Location.parse(parts.group(1)),
            StringUtils.uriDecode(parts.group(3), UTF_8))
        : null;
  }

  /** Equal for two URLs of the same source, such as those of two uploads of one folder. */
  public static String originOf(String url) {
    Matcher parts = URL.matcher(url);
    return url.contains(EXTENSION) && parts.matches() ? "upload:" + parts.group(3) : url;
  }
}
