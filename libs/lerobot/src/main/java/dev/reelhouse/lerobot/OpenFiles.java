package dev.reelhouse.lerobot;

import dev.reelhouse.lerobot.parquet.ParquetFile;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.video.Mp4Track;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.Map;

/** The files that the last episode was read from. The next one is most often in the same ones. */
final class OpenFiles implements AutoCloseable {
  /** What a table is read for. One of each is open. */
  enum Table {
    ROWS,
    STATISTICS
  }

  private final DatasetFiles files;
  private final Map<Table, ParquetFile> tables = new EnumMap<>(Table.class);
  private final Map<String, Mp4Track> cameras = new HashMap<>();

  OpenFiles(DatasetFiles files) {
    this.files = files;
  }

  ParquetFile table(Table use, String path) {
    ParquetFile open = tables.get(use);
    if (open != null) {
      if (open.object().equals(files.byPath().get(path))) {
        return open;
      }
      tables.remove(use);
      open.close();
    }
    ParquetFile table = files.parquet(path);
    tables.put(use, table);
    return table;
  }

  Mp4Track video(String camera, String path) {
    StoredObject file = files.require(path);
    Mp4Track track = cameras.get(camera);
    if (track == null || !track.file().equals(file)) {
      track = Mp4Track.open(files.store(), file);
      cameras.put(camera, track);
    }
    return track;
  }

  @Override
  public void close() {
    tables.values().forEach(ParquetFile::close);
  }
}
