package dev.reelhouse.video;

import static dev.reelhouse.video.NumberedVideo.FFMPEG;
import static dev.reelhouse.video.NumberedVideo.FPS;
import static dev.reelhouse.video.NumberedVideo.FRAMES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.process.ChildProcess;
import dev.reelhouse.common.process.Program;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class VideoTest {
  private static final String X264 = "libx264 -g 10 -sc_threshold 0 ";
  private static final String X265 =
      "libx265 -preset ultrafast -x265-params log-level=error:keyint=10:min-keyint=10:scenecut=0:";

  @TempDir Path folder;
  private final Storage files = new Storage();

  @ParameterizedTest
  @CsvSource({
    "H264, " + X264 + "-bf 0",
    "H265, " + X265 + "bframes=0",
    "AV1, libaom-av1 -cpu-used 8 -g 10 -keyint_min 10 -movflags faststart",
    "VP9, libvpx-vp9 -g 10 -keyint_min 10"
  })
  void onlyFramesBeforeTheFirstKeyframeAreEncodedAgain(VideoCodec codec, String encoder) {
    Mp4Track track = open(NumberedVideo.write(folder.resolve("a.mp4"), encoder));

    assertThat(track.codec()).isEqualTo(codec);
    track.read(
        0,
        FRAMES,
        (sample, bytes) -> {
          assertThat(Keyframes.isKeyframe(codec, bytes)).isEqualTo(sample % 10 == 0);
          for (int length = 0; length < bytes.limit(); length++) {
            boolean cutOff = Keyframes.isKeyframe(codec, bytes.slice(0, length));
            assertThat(cutOff && sample % 10 != 0).isFalse();
          }
        });
    assertThat(cutAndCheck(track, 10, 33, 10)).isZero();
    assertThat(cutAndCheck(track, 13, 33, 13)).isEqualTo(7);
    assertThat(cutAndCheck(track, 39, 40, 39)).isEqualTo(1);
  }

  @ParameterizedTest
  @CsvSource({
    X264 + "-bf 3 -b_strategy 0",
    X264 + "-bf 3 -b_strategy 0 -x264-params open-gop=1",
    X265 + "bframes=3:b-adapt=0"
  })
  void reorderedFramesComeInTheOrderShown(String encoder) {
    Mp4Track track = open(NumberedVideo.write(folder.resolve("a.mp4"), encoder));

    assertThat(cutAndCheck(track, 0, 12, 0)).isEqualTo(12);
    assertThat(cutAndCheck(track, 19, 32, 19)).isEqualTo(13);
    assertThat(cutAndCheck(track, 22, 40, 22)).isEqualTo(18);
  }

  @Test
  void framesThatTheEditListHidesAreLeftOut() {
    Path whole = NumberedVideo.write(folder.resolve("a.mp4"), X264 + "-bf 0");
    Path cut = folder.resolve("cut.mp4");
    ChildProcess.of(FFMPEG)
        .arguments("-ss", "0.52", "-i", whole.toString(), "-c", "copy", cut.toString())
        .run();

    assertThat(cutAndCheck(open(cut), 0, 27, 13)).isEqualTo(7);
  }

  @Test
  void aMissingProgramIsNamedWithTheReason() {
    Mp4Track track = open(NumberedVideo.write(folder.resolve("a.mp4"), X264 + "-bf 0"));
    var missing = new Program("ffmpeg", folder.resolve("none"), "Install it.");
    var encoder = new FfmpegEncoder(missing, folder, FfmpegEncoder.Quality.HIGH, () -> {});

    assertThatThrownBy(() -> Clip.cut(track, new int[] {3, 4}, encoder, (_, _, _) -> {}))
        .hasMessageContainingAll("a.mp4", "first keyframe", "Install it.");
    assertThat(folder.toFile().list()).containsExactly("a.mp4");
  }

  @Test
  void aKeyPictureWithoutParametersIsNoKeyframe() {
    byte[] sample = {0, 0, 1, 0x67, 1, 0, 0, 0, 1, 0x65, 1};

    assertThat(Keyframes.isKeyframe(VideoCodec.H264, ByteBuffer.wrap(sample))).isTrue();
    assertThat(Keyframes.isKeyframe(VideoCodec.H264, ByteBuffer.wrap(sample, 5, 6))).isFalse();
  }

  @Test
  void otherKindsOfFileAreRefusedByName() {
    Path fragmented =
        NumberedVideo.write(folder.resolve("a.mp4"), "libx264 -movflags frag_keyframe+empty_moov");
    Path mpeg4 = NumberedVideo.write(folder.resolve("b.mp4"), "mpeg4");

    assertThatThrownBy(() -> open(fragmented)).hasMessageContainingAll("a.mp4", "fragmented");
    assertThatThrownBy(() -> open(mpeg4)).hasMessageContainingAll("b.mp4", "'mp4v'");
  }

  @Test
  void aDamagedFileIsReadOrRefusedByName() throws IOException {
    Path file = NumberedVideo.write(folder.resolve("a.mp4"), X264 + "-movflags faststart");
    byte[] whole = Files.readAllBytes(file);
    Random random = new Random(1);
    int refused = 0;
    for (int round = 0; round < 1500; round++) {
      int length = round % 10 == 0 ? random.nextInt(1400, whole.length) : whole.length;
      byte[] bytes = Arrays.copyOf(whole, length);
      bytes[random.nextInt(1400)] = (byte) (round % 2 == 0 ? 0x7F : random.nextInt());
      Files.write(file, bytes);
      try {
        Mp4Track track = open(file);
        track.read(0, track.sampleCount(), (_, _) -> {});
      } catch (ReelhouseException e) {
        assertThat(e).hasMessageContaining("a.mp4");
        refused++;
      }
    }
    assertThat(refused).isBetween(300, 1400);
  }

  private Mp4Track open(Path file) {
    return Mp4Track.open(files, files.stat(new Location.File(file)));
  }

  /** Checks that a clip decodes to exactly its frames, and gives how many were encoded again. */
  private int cutAndCheck(Mp4Track track, int from, int to, int firstNumber) {
    List<byte[]> samples = new ArrayList<>();
    int encoded =
        Clip.cut(
            track,
            track.shownBetween((from - 0.5) / FPS, (to - 0.5) / FPS),
            new FfmpegEncoder(FFMPEG, folder, FfmpegEncoder.Quality.HIGH, () -> {}),
            (frame, sample, isKeyframe) -> {
              assertThat(frame).isEqualTo(samples.size());
              assertThat(isKeyframe || frame > 0).isTrue();
              samples.add(new byte[sample.remaining()]);
              sample.get(samples.getLast());
            });
    assertThat(NumberedVideo.decode(track.codec(), samples))
        .isEqualTo(IntStream.range(firstNumber, firstNumber + to - from).boxed().toList());
    return encoded;
  }
}
