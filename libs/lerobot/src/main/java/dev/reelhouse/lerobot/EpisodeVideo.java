package dev.reelhouse.lerobot;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.video.Clip;
import dev.reelhouse.video.FfmpegEncoder.Quality;
import dev.reelhouse.video.Keyframes;
import dev.reelhouse.video.Mp4Track;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;

/**
 * One camera's frames of an episode.
 *
 * @param samples in the order in which they are shown
 */
record EpisodeVideo(Feature feature, Mp4Track track, Episode.VideoSpan span, int[] samples) {
  /** A chunk ends at the first keyframe after this, so that it holds whole groups of pictures. */
  private static final int CHUNK_BYTES = 384 << 10;

  /** A longer group of pictures goes on in the next chunk. */
  private static final int MAX_CHUNK_BYTES = 4 << 20;

  static EpisodeVideo of(Feature feature, Mp4Track track, Episode.VideoSpan span, double fps) {
    // The ends are sums of rounded durations, so they lie a little before or after a frame's time.
    double slack = 0.5 / fps;
    int[] samples = track.shownBetween(span.fromSeconds() - slack, span.toSeconds() - slack);
    if (samples.length == 0) {
      throw ReelhouseException.damaged(
          "%s has no frame from %.3f s on, where the episode should be"
              .formatted(track.file().location(), span.fromSeconds()));
    }
    return new EpisodeVideo(feature, track, span, samples);
  }

  /** Of the pictures as the file has them. */
  int checksum() {
    int[] checksums = new int[samples.length];
    readChecksums(samples.length, checksums);
    return Arrays.hashCode(checksums);
  }

  private void readChecksums(int frames, int[] checksums) {
    NavigableMap<Integer, Integer> framesBySample = new TreeMap<>();
    IntStream.range(0, frames).forEach(frame -> framesBySample.put(samples[frame], frame));
    track.read(
        framesBySample.firstKey(),
        framesBySample.lastKey() + 1,
        (sample, bytes) -> {
          if (framesBySample.get(sample) instanceof Integer frame) {
            checksums[frame] = checksumOf(bytes);
          }
        });
  }

  private int checksumOf(ByteBuffer sample) {
    CRC32C crc = new CRC32C();
    crc.update(Keyframes.picture(track.codec(), sample));
    return (int) crc.getValue();
  }

  /** Returns the {@link #checksum}. */
  int write(EpisodeRows rows, EpisodeOutput output) {
    String path = feature.entityPath();
    ChunkWriter codec = new ChunkWriter(output, path, null, Component.CODEC);
    codec.instances().addLong(track.codec().fourcc());
    codec.writeStatic();

    ChunkWriter frames = new ChunkWriter(output, path, rows.timeline(), Component.SAMPLE);
    ChunkWriter keyframes = new ChunkWriter(output, path, rows.timeline(), Component.IS_KEYFRAME);
    long[] times = times(rows);
    int[] checksums = new int[samples.length];
    int encoded =
        Clip.cut(
            track,
            samples,
            output.encoder(feature.isDepth() ? Quality.LOSSLESS : Quality.HIGH),
            (frame, sample, isKeyframe) -> {
              if (frames.bytes() >= (isKeyframe ? CHUNK_BYTES : MAX_CHUNK_BYTES)) {
                frames.flush();
              }
              checksums[frame] = checksumOf(sample);
              frames.addBlob(sample);
              frames.addRow(times[frame]);
              if (isKeyframe) {
                keyframes.instances().addBoolean(true);
                keyframes.endRow(times[frame]);
              }
            });
    frames.flush();
    keyframes.flush();

    if (encoded > 0) {
      readChecksums(encoded, checksums);
      output.warn(
          "'%s' has B-frames or starts between keyframes, so frames of it were encoded again"
              .formatted(feature.key()));
    }
    if (samples.length != rows.length()) {
      output.warn(
          "'%s' of %s has %d frames for %d rows"
              .formatted(feature.key(), rows.episodeName(), samples.length, rows.length()));
    }
    return Arrays.hashCode(checksums);
  }

  /** A frame is its row's. If some are missing or extra, each goes by its own time. */
  private long[] times(EpisodeRows rows) {
    if (samples.length == rows.length()) {
      return rows.times();
    }
    long[] times = new long[samples.length];
    for (int frame = 0; frame < times.length; frame++) {
      times[frame] = rows.timeAt(track.seconds(samples[frame]) - span.fromSeconds());
      if (frame > 0 && times[frame] == times[frame - 1]) {
        // A query gives one sample for each time, and the frames after a lost one do not decode.
        throw ReelhouseException.damaged(
            "%s has more frames a second than the dataset's fps of %s"
                .formatted(track.file().location(), rows.fps()));
      }
    }
    return times;
  }
}
