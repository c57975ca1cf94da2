package dev.reelhouse.video;

import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * Cuts frames out of an MP4 file, as a {@code VideoStream} that starts with a keyframe and holds no
 * other frame.
 *
 * <p>Samples are copied wherever Rerun can play them. It cannot in two cases, and those frames are
 * encoded again: frames that are stored in another order than they are shown (B-frames), and frames
 * before the clip's first keyframe, which build on frames outside the clip.
 */
public final class Clip {
  /** Takes the frames in order. The bytes are valid only during the call. */
  public interface FrameVisitor {
    /** Takes one frame, which counts from 0 in the clip. */
    void visit(int frame, ByteBuffer sample, boolean isKeyframe);
  }

  /** Encodes frames anew, in the track's codec, without B-frames, and with a keyframe first. */
  public interface Encoder {
    void encode(Mp4Track track, int[] samples, FrameVisitor visitor);
  }

  private final Mp4Track track;
  private final int[] samples;
  private final Encoder encoder;
  private final FrameVisitor visitor;
  private int encoded = -1;

  private Clip(Mp4Track track, int[] samples, Encoder encoder, FrameVisitor visitor) {
    this.track = track;
    this.samples = samples;
    this.encoder = encoder;
    this.visitor = visitor;
  }

  /**
   * Visits one frame for each of the samples.
   *
   * @param samples as {@link Mp4Track#shownBetween} gives them
   * @return how many frames had to be encoded again
   */
  public static int cut(Mp4Track track, int[] samples, Encoder encoder, FrameVisitor visitor) {
    Clip clip = new Clip(track, samples, encoder, visitor);
    if (samples.length > 0
        && IntStream.range(0, samples.length).allMatch(i -> samples[i] == samples[0] + i)) {
      track.read(samples[0], samples[0] + samples.length, clip::copy);
    }
    clip.encodeHead(samples.length);
    return clip.encoded;
  }

  private void copy(int sample, ByteBuffer bytes) {
    int frame = sample - samples[0];
    boolean isKeyframe = Keyframes.isKeyframe(track.codec(), bytes);
    if (isKeyframe) {
      encodeHead(frame);
    }
    if (encoded >= 0) {
      visitor.visit(frame, bytes, isKeyframe);
    }
  }

  /** Encodes the frames before the first one that is copied. Later calls do nothing. */
  private void encodeHead(int frames) {
    if (encoded < 0) {
      encoded = frames;
      if (frames > 0) {
        encoder.encode(track, Arrays.copyOf(samples, frames), visitor);
      }
    }
  }
}
