package dev.reelhouse.cli.export;

import com.google.common.collect.Lists;
import com.google.common.collect.Multimap;
import com.google.common.collect.TreeMultimap;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.output.Output;
import dev.reelhouse.cli.output.ParquetOutput;
import dev.reelhouse.common.Workers;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;
import me.tongfei.progressbar.ProgressBar;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * Writes episodes in parts. A part is one file of rows, one of episodes and one video for each
 * camera, all with the same number. A checkpoint follows each.
 */
final class LeRobotExport {
  private static final int THREADS = Math.clamp(Runtime.getRuntime().availableProcessors(), 2, 8);
  private static final long MAX_ROW_BYTES = 32 << 20;
  private static final int MAX_EPISODES = 1000;

  /** LeRobot compares times as floats, which past this are coarser than its tolerance. */
  private static final double MAX_VIDEO_SECONDS = 1000;

  private final ExportSource source;
  private final LeRobotMapping mapping;
  private final ExportFolder folder;
  private final long fileBytes;
  private final LeRobotTotals totals;
  private final List<ObjectNode> episodes = new ArrayList<>();
  private final Map<String, PacketFile> videos = new LinkedHashMap<>();
  private final BatchBuilder rows;

  /** The segments in which rows repeat a picture or a value, by what they repeat. */
  private final Multimap<String, String> stalled = TreeMultimap.create();

  /** What the videos of the open part were made from. */
  private List<String> encodings = List.of();

  LeRobotExport(ExportSource source, LeRobotMapping mapping, ExportFolder folder, long fileBytes) {
    this.source = source;
    this.mapping = mapping;
    this.folder = folder;
    this.fileBytes = fileBytes;
    totals = new LeRobotTotals(mapping, folder);
    rows =
        new BatchBuilder(new Schema(totals.features.stream().map(TabularFeature::field).toList()));
  }

  /** Returns what the user should know. */
  List<String> write(ProgressBar bar) throws IOException {
    List<Supplier<AlignedEpisode>> all = new ArrayList<>();
    for (String segment : source.segments) {
      for (ExportSource.TimeSpan span : source.spans(segment)) {
        all.add(() -> new AlignedEpisode(source, mapping, segment, span));
      }
    }
    bar.maxHint(all.size());
    try (ParquetOutput parquet = new ParquetOutput(folder.scratch)) {
      for (var some : Lists.partition(all.subList(totals.episodes, all.size()), THREADS)) {
        List<AlignedEpisode> read = some.stream().map(Supplier::get).toList();
        Workers.forEach(read, THREADS, episode -> episode.read(folder.scratch));
        for (AlignedEpisode episode : read) {
          try (episode) {
            if (!episodes.isEmpty() && !fits(episode)) {
              endPart(parquet);
            }
            add(episode);
          }
          bar.stepTo(totals.episodes);
        }
      }
      if (!episodes.isEmpty()) {
        endPart(parquet);
      }
      totals.writeMetadata(parquet);
    }
    List<String> warnings = new ArrayList<>(mapping.warnings);
    for (var held : stalled.asMap().entrySet()) {
      warnings.add(
          "Rows repeat one %s for over %d seconds in %s, such as '%s'. See `reelhouse check`"
              .formatted(
                  held.getKey(),
                  AlignedEpisode.STALL_SECONDS,
                  Output.count(held.getValue().size(), "segment"),
                  held.getValue().iterator().next()));
    }
    return warnings;
  }

  private static List<String> encodingsOf(AlignedEpisode episode) {
    return episode.clips.stream().map(clip -> clip.packets().codec + " " + clip.isCopy).toList();
  }

  private boolean fits(AlignedEpisode episode) {
    return encodings.equals(encodingsOf(episode))
        && episodes.size() < MAX_EPISODES
        && rows.byteSize() < Math.min(fileBytes, MAX_ROW_BYTES)
        && videos.values().stream().allMatch(video -> video.bytes() < fileBytes)
        && (videos.isEmpty() || (rows.rows() + episode.length()) / mapping.fps < MAX_VIDEO_SECONDS);
  }

  private void add(AlignedEpisode episode) throws IOException {
    int length = episode.length();
    List<Column> columns = new ArrayList<>();
    episode.columns.forEach(column -> columns.add(column.build()));
    columns.addAll(rowNumbers(episode).columns());
    ObjectNode entry = JsonMapper.shared().createObjectNode().put("episode_index", totals.episodes);
    episode.tasks.stream().distinct().forEach(entry.putArray("tasks")::add);
    entry.put("length", length).put(ExportSource.SEGMENT, episode.segment);
    putPlace(entry, "data");
    entry.put("dataset_from_index", totals.frames).put("dataset_to_index", totals.frames + length);
    for (CameraClip clip : episode.clips) {
      addVideo(clip, episode, entry);
    }
    for (int i = 0; i < columns.size(); i++) {
      TabularFeature feature = totals.features.get(i);
      if (!feature.type().equals(Fields.UTF8)) {
        var statistics = new FeatureStatistics(feature, length).add(columns.get(i));
        putStatistics(entry, feature.key(), statistics.toJson());
      }
    }
    putPlace(entry, "meta/episodes");
    rows.append(Batch.of(length, columns), 0, length);
    episodes.add(entry);
    episode.stalled.forEach(what -> stalled.put(what, episode.segment));
    encodings = encodingsOf(episode);
    totals.episodes++;
    totals.frames += length;
  }

  private Batch rowNumbers(AlignedEpisode episode) {
    List<Field> fields =
        totals.features.stream().skip(mapping.tabular.size()).map(TabularFeature::field).toList();
    BatchBuilder numbers = new BatchBuilder(new Schema(fields));
    for (int row = 0; row < episode.length(); row++) {
      numbers.column(0).addDouble(row / mapping.fps);
      numbers.column(1).addLong(row);
      numbers.column(2).addLong(totals.episodes);
      numbers.column(3).addLong(totals.frames + row);
      numbers.column(4).addLong(totals.taskIndex(episode.tasks.get(row)));
    }
    return numbers.build();
  }

  private void addVideo(CameraClip clip, AlignedEpisode episode, ObjectNode entry)
      throws IOException {
    String key = clip.camera.key();
    totals.addCamera(clip, episode.segment);
    PacketFile video = videos.get(key);
    if (video == null) {
      video = new PacketFile(folder.scratch, clip.packets().codec, mapping.fps);
      videos.put(key, video);
    }
    putPlace(entry, "videos/" + key);
    entry.put("videos/" + key + "/from_timestamp", video.count() / mapping.fps);
    for (int row = 0; row < episode.length(); row++) {
      video.add(clip.packets().get(row));
    }
    entry.put("videos/" + key + "/to_timestamp", video.count() / mapping.fps);
    if (!clip.camera.isDepth()) {
      putStatistics(entry, key, clip.histogram.toJson());
    }
  }

  private void putPlace(ObjectNode entry, String kind) {
    entry.put(kind + "/chunk_index", totals.parts / LeRobotTotals.FILES_IN_FOLDER);
    entry.put(kind + "/file_index", totals.parts % LeRobotTotals.FILES_IN_FOLDER);
  }

  private static void putStatistics(ObjectNode entry, String key, ObjectNode statistics) {
    statistics.forEachEntry((name, value) -> entry.set("stats/" + key + "/" + name, value));
  }

  private void endPart(ParquetOutput parquet) throws IOException {
    String name =
        String.format(
            Locale.ROOT,
            "/chunk-%03d/file-%03d",
            totals.parts / LeRobotTotals.FILES_IN_FOLDER,
            totals.parts % LeRobotTotals.FILES_IN_FOLDER);
    for (var video : videos.entrySet()) {
      Path muxed = folder.scratch.resolve("video.mp4");
      try (PacketFile packets = video.getValue()) {
        packets.ffmpegReading().arguments("-c", "copy", "-f", "mp4", "file:" + muxed).run();
      }
      folder.publish(muxed, "videos/" + video.getKey() + name + ".mp4");
    }
    totals.writeTable(parquet, rows.build(), totals.rowsOf(totals.parts), "data" + name);
    Path stream = folder.scratch.resolve("episodes.arrows");
    totals.writeTable(
        parquet, JsonRows.toBatch(episodes, Map.of()), stream, "meta/episodes" + name);
    videos.clear();
    episodes.clear();
    rows.clear();
    totals.parts++;
    totals.save();
  }
}
