package dev.reelhouse.registry.sources;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import com.google.common.hash.Hasher;
import com.google.common.hash.Hashing;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.StoredObject;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.springframework.util.StringUtils;

/**
 * A file or a folder that a format has recognised.
 *
 * @param files the files that belong to it
 */
public record FoundSource(SourceFormat format, Location location, List<StoredObject> files) {
  public FoundSource {
    if (location instanceof Location.S3(String bucket, String key) && key.endsWith("/")) {
      location = new Location.S3(bucket, key.substring(0, key.length() - 1));
    }
  }

  /** The last name in the path of a file or a folder. */
  public static String nameOf(Location location) {
    String url = CharMatcher.is('/').trimTrailingFrom(location.toString());
    return StringUtils.uriDecode(url.substring(url.lastIndexOf('/') + 1), UTF_8);
  }

  public long bytes() {
    return files.stream().mapToLong(StoredObject::size).sum();
  }

  /** The files of a folder, by their paths below it. */
  public Map<String, StoredObject> filesByPath() {
    int root = location.toFolderUrl().length();
    Map<String, StoredObject> byPath = new TreeMap<>();
    for (StoredObject file : files) {
      byPath.put(StringUtils.uriDecode(file.location().toString().substring(root), UTF_8), file);
    }
    return byPath;
  }

  /** Changes whenever one of its files does, but not when the whole source moves. */
  public String identity() {
    Hasher hasher = Hashing.sha256().newHasher();
    int root = location.toString().length();
    files.stream()
        .sorted(Comparator.comparing(file -> file.location().toString()))
        .map(file -> file.location().toString().substring(root) + " " + file.size() + file.etag())
        .forEach(line -> hasher.putString(line + "\n", UTF_8));
    return hasher.hash().toString().substring(0, 32);
  }
}
