package dev.reelhouse.video;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.BitSet;
import java.util.List;
import org.mp4parser.boxes.iso14496.part12.CompositionTimeToSample;
import org.mp4parser.boxes.iso14496.part12.EditListBox;
import org.mp4parser.boxes.iso14496.part12.MovieBox;
import org.mp4parser.boxes.iso14496.part12.SampleSizeBox;
import org.mp4parser.boxes.iso14496.part12.SampleTableBox;
import org.mp4parser.boxes.iso14496.part12.SampleToChunkBox;
import org.mp4parser.boxes.iso14496.part12.TimeToSampleBox;
import org.mp4parser.boxes.iso14496.part12.TrackBox;

/** The run-length tables of an MP4 file's first video track, with one entry for each sample. */
final class SampleTable {
  private static final int MAX_SAMPLES = 2_000_000;
  private static final int MAX_SAMPLE_BYTES = 32 << 20;
  private static final long EMPTY_EDIT = -1;

  final VideoCodec codec;
  final long[] offsets;
  final int[] sizes;
  final SampleFormat[] formats;

  /** When each sample is shown. It is negative for one that the edit list hides. */
  final double[] seconds;

  final BitSet sync = new BitSet();

  SampleTable(MovieBox movie) {
    TrackBox track =
        movie.getBoxes(TrackBox.class).stream()
            .filter(box -> box.getMediaBox().getHandlerBox().getHandlerType().equals("vide"))
            .findFirst()
            .orElseThrow(() -> ReelhouseException.damaged("it has no video track"));
    SampleTableBox tables = track.getSampleTableBox();
    List<SampleFormat> described =
        tables.getSampleDescriptionBox().getBoxes().stream().map(SampleFormat::of).toList();
    codec = described.getFirst().codec();
    if (described.stream().anyMatch(format -> format.codec() != codec)) {
      throw new ReelhouseException(ErrorCode.UNSUPPORTED, "its video changes from codec to codec");
    }
    sizes = sizes(tables.getSampleSizeBox());
    offsets = new long[sizes.length];
    formats = new SampleFormat[sizes.length];
    seconds = new double[sizes.length];
    locate(tables, described);
    time(movie, track);
    if (tables.getSyncSampleBox() == null) {
      sync.set(0, sizes.length);
    } else {
      for (long number : tables.getSyncSampleBox().getSampleNumber()) {
        check(number >= 1 && number <= sizes.length);
        sync.set((int) number - 1);
      }
    }
  }

  private static int[] sizes(SampleSizeBox box) {
    if (box.getSampleCount() > MAX_SAMPLES) {
      throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "it has more than 2,000,000 frames");
    }
    int[] sizes = new int[(int) box.getSampleCount()];
    for (int sample = 0; sample < sizes.length; sample++) {
      long size = box.getSampleSizeAtIndex(sample);
      if (size > MAX_SAMPLE_BYTES) {
        throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "one of its frames exceeds 32 MiB");
      }
      sizes[sample] = (int) size;
    }
    return sizes;
  }

  private void locate(SampleTableBox tables, List<SampleFormat> described) {
    long[] chunkOffsets = tables.getChunkOffsetBox().getChunkOffsets();
    List<SampleToChunkBox.Entry> runs = tables.getSampleToChunkBox().getEntries();
    int sample = 0;
    for (int chunk = 0, run = 0; chunk < chunkOffsets.length; chunk++) {
      // Chunks and descriptions are numbered from 1.
      if (run + 1 < runs.size() && runs.get(run + 1).getFirstChunk() == chunk + 1L) {
        run++;
      }
      long offset = chunkOffsets[chunk];
      for (long i = 0; i < runs.get(run).getSamplesPerChunk(); i++) {
        formats[sample] = described.get((int) runs.get(run).getSampleDescriptionIndex() - 1);
        offsets[sample] = offset;
        offset += sizes[sample++];
      }
    }
    check(sample == sizes.length);
  }

  private void time(MovieBox movie, TrackBox track) {
    SampleTableBox tables = track.getSampleTableBox();
    long[] ticks = new long[sizes.length];
    int sample = 0;
    long decodeTicks = 0;
    for (TimeToSampleBox.Entry run : tables.getTimeToSampleBox().getEntries()) {
      for (long i = 0; i < run.getCount(); i++) {
        ticks[sample++] = decodeTicks;
        decodeTicks += run.getDelta();
      }
    }
    check(sample == sizes.length);
    if (tables.getCompositionTimeToSample() != null) {
      sample = 0;
      for (CompositionTimeToSample.Entry run : tables.getCompositionTimeToSample().getEntries()) {
        for (int i = 0; i < run.getCount(); i++) {
          ticks[sample++] += run.getOffset();
        }
      }
    }

    double delaySeconds = 0;
    List<EditListBox.Entry> edits =
        track.getBoxes(EditListBox.class, true).stream()
            .flatMap(list -> list.getEntries().stream())
            .toList();
    if (!edits.isEmpty() && edits.getFirst().getMediaTime() == EMPTY_EDIT) {
      delaySeconds =
          (double) edits.getFirst().getSegmentDuration() / movie.getMovieHeaderBox().getTimescale();
      edits = edits.subList(1, edits.size());
    }
    if (edits.size() > 1) {
      throw new ReelhouseException(ErrorCode.UNSUPPORTED, "its edit list has several cuts");
    }
    long firstTicks = edits.isEmpty() ? 0 : edits.getFirst().getMediaTime();
    double ticksPerSecond = (double) track.getMediaBox().getMediaHeaderBox().getTimescale();
    check(ticksPerSecond > 0 && Double.isFinite(delaySeconds));
    for (sample = 0; sample < ticks.length; sample++) {
      double sinceFirst = (ticks[sample] - firstTicks) / ticksPerSecond;
      seconds[sample] = sinceFirst < 0 ? sinceFirst : delaySeconds + sinceFirst;
    }
  }

  private static void check(boolean holds) {
    if (!holds) {
      throw ReelhouseException.damaged("the tables of its index contradict each other");
    }
  }
}
