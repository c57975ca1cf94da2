package dev.reelhouse.service;

import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.boot.context.properties.bind.Name;
import org.springframework.util.unit.DataSize;

/**
 * Where data may be read, and where the server keeps its own.
 *
 * @param root managed storage, {@code reelhouse.storage}
 * @param allow the roots under which callers may name sources and tables
 * @param cacheDir a local folder for what can be made again, and for files on their way to storage
 * @param directUrls whether clients may be sent to read S3 themselves
 * @param publicBuckets buckets that are read without credentials
 * @param requesterPaysBuckets buckets whose reads the server's AWS account agrees to pay for
 * @param dataDir the data folder of {@code serve}, which callers may never name
 * @param minFreeDisk below how much free space on a local disk writes are refused
 */
@ConfigurationProperties("reelhouse")
public record StorageSettings(
    @Name("storage") Location root,
    @DefaultValue List<Location> allow,
    Path cacheDir,
    boolean directUrls,
    @DefaultValue Set<String> publicBuckets,
    @DefaultValue Set<String> requesterPaysBuckets,
    @Nullable Path dataDir,
    @DefaultValue("64MB") DataSize minFreeDisk) {
  public StorageSettings {
    Required.setting(root, "reelhouse.storage");
    Required.setting(cacheDir, "reelhouse.cache-dir");
    // Sources are known by their paths without links, and uploads must be seen to lie below this.
    root = AllowedRoots.resolve(root);
  }

  AllowedRoots allowedRoots() {
    List<Location> own =
        Stream.of(cacheDir, dataDir)
            .filter(Objects::nonNull)
            .<Location>map(Location.File::new)
            .toList();
    return new AllowedRoots(allow, own, root);
  }
}
