package dev.reelhouse.registry.lerobot;

import static java.util.Objects.requireNonNull;

import com.github.benmanes.caffeine.cache.Cache;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.process.Program;
import dev.reelhouse.lerobot.DatasetFiles;
import dev.reelhouse.lerobot.DatasetMetadata;
import dev.reelhouse.lerobot.Episode;
import dev.reelhouse.lerobot.EpisodeOutput;
import dev.reelhouse.lerobot.EpisodeReader;
import dev.reelhouse.registry.sources.Conversion;
import dev.reelhouse.registry.sources.OpenSource;
import dev.reelhouse.registry.sources.SourceSegment;
import dev.reelhouse.registry.sources.TopicSelection;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.StoredObject;
import dev.reelhouse.video.Clip;
import dev.reelhouse.video.FfmpegEncoder;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** A LeRobot dataset, each of whose episodes is a segment. */
final class LeRobotSource implements OpenSource {
  private final DatasetFiles files;
  private final DatasetMetadata metadata;
  private final Program ffmpeg;
  private final EpisodeReader reader;
  private final Cache<String, Boolean> unedited;

  /** What holds for every episode is said once in a run. */
  private final Set<String> warnings = new HashSet<>();

  LeRobotSource(
      DatasetFiles files,
      DatasetMetadata metadata,
      Program ffmpeg,
      Cache<String, Boolean> unedited) {
    this.unedited = unedited;
    this.files = files;
    this.metadata = metadata;
    this.ffmpeg = ffmpeg;
    reader = new EpisodeReader(files, metadata);
  }

  @Override
  public List<SourceSegment> segments() {
    double bytes = (double) files.byPath().values().stream().mapToLong(StoredObject::size).sum();
    double rows = metadata.episodes().stream().mapToDouble(Episode::length).sum();
    return metadata.episodes().stream()
        .map(
            episode ->
                new SourceSegment(
                    episode.name(),
                    reader.identity(episode),
                    (long) (bytes * (double) episode.length() / Math.max(1, rows))))
        .toList();
  }

  @Override
  public void convert(String part, Conversion conversion) {
    Episode episode = metadata.findEpisode(part);
    if (episode == null) {
      throw ReelhouseException.notFound(files.root() + " no longer has " + part);
    }
    int checksum = reader.convert(episode, new ConversionOutput(conversion, ffmpeg, warnings));
    conversion.keepReceipt(
        reader.sharedVideoTag(episode, conversion.topics()::wants) + ":" + checksum);
  }

  /** Reads the episode's frames only if a video file that it shares has been written since. */
  @Override
  public boolean wasEdited(String part, String receipt, TopicSelection topics) {
    Episode episode = requireNonNull(metadata.findEpisode(part));
    Rpcs.checkNotCancelled();
    try {
      String tag = reader.sharedVideoTag(episode, topics::wants);
      String key = String.join(" ", files.root().toString(), part, receipt, tag);
      if (receipt.startsWith(tag + ":") || unedited.getIfPresent(key) != null) {
        return false;
      }
      if (!receipt.endsWith(":" + reader.videoChecksum(episode, topics::wants))) {
        return true;
      }
      unedited.put(key, true);
      return false;
    } catch (ReelhouseException _) {
      // Converting it again reports the cause, for this episode alone.
      return true;
    }
  }

  @Override
  public void close() {
    reader.close();
  }

  private record ConversionOutput(Conversion conversion, Program ffmpeg, Set<String> warnings)
      implements EpisodeOutput {
    @Override
    public void write(byte[] chunk) {
      conversion.write(chunk);
      conversion.advance(chunk.length);
    }

    @Override
    public boolean wants(String entityPath) {
      return conversion.topics().wants(entityPath);
    }

    @Override
    public void warn(String sentence) {
      if (warnings.add(sentence)) {
        conversion.warn(sentence);
      }
    }

    @Override
    public Clip.Encoder encoder(FfmpegEncoder.Quality quality) {
      return (track, samples, visitor) ->
          new FfmpegEncoder(ffmpeg, conversion.scratch(), quality, () -> conversion.advance(0))
              .encode(track, samples, visitor);
    }
  }
}
