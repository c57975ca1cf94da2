package dev.reelhouse.lerobot;

import dev.reelhouse.video.Clip;
import dev.reelhouse.video.FfmpegEncoder;

/** Where an episode's chunks go, and what its conversion may use. */
public interface EpisodeOutput {
  /** Takes a chunk, as an uncompressed IPC stream. */
  void write(byte[] chunk);

  /** Whether to convert the feature that has this entity path. */
  boolean wants(String entityPath);

  /** Takes a sentence about something that was left out or encoded again. */
  void warn(String sentence);

  /** The encoder for frames that Rerun cannot play as they are. */
  Clip.Encoder encoder(FfmpegEncoder.Quality quality);
}
