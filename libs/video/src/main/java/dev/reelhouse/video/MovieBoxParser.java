package dev.reelhouse.video;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.ObjectStore;
import dev.reelhouse.storage.StoredObject;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.ReadableByteChannel;
import org.jspecify.annotations.Nullable;
import org.mp4parser.AbstractBoxParser;
import org.mp4parser.IsoFile;
import org.mp4parser.ParsableBox;
import org.mp4parser.boxes.UnknownBox;
import org.mp4parser.boxes.iso14496.part12.ChunkOffset64BitBox;
import org.mp4parser.boxes.iso14496.part12.CompositionTimeToSample;
import org.mp4parser.boxes.iso14496.part12.EditBox;
import org.mp4parser.boxes.iso14496.part12.EditListBox;
import org.mp4parser.boxes.iso14496.part12.HandlerBox;
import org.mp4parser.boxes.iso14496.part12.MediaBox;
import org.mp4parser.boxes.iso14496.part12.MediaHeaderBox;
import org.mp4parser.boxes.iso14496.part12.MediaInformationBox;
import org.mp4parser.boxes.iso14496.part12.MovieBox;
import org.mp4parser.boxes.iso14496.part12.MovieHeaderBox;
import org.mp4parser.boxes.iso14496.part12.SampleDescriptionBox;
import org.mp4parser.boxes.iso14496.part12.SampleSizeBox;
import org.mp4parser.boxes.iso14496.part12.SampleTableBox;
import org.mp4parser.boxes.iso14496.part12.SampleToChunkBox;
import org.mp4parser.boxes.iso14496.part12.StaticChunkOffsetBox;
import org.mp4parser.boxes.iso14496.part12.SyncSampleBox;
import org.mp4parser.boxes.iso14496.part12.TimeToSampleBox;
import org.mp4parser.boxes.iso14496.part12.TrackBox;
import org.mp4parser.boxes.iso14496.part15.AvcConfigurationBox;
import org.mp4parser.boxes.iso14496.part15.HevcConfigurationBox;
import org.mp4parser.boxes.sampleentry.VisualSampleEntry;
import org.mp4parser.tools.ByteBufferByteChannel;

/**
 * Parses the {@code moov} box, which is an MP4 file's index. The library allocates whatever a box
 * claims to hold, so each claim is first checked against the bytes that are there.
 */
final class MovieBoxParser extends AbstractBoxParser {
  private static final int MAX_BYTES = 32 << 20;
  private static final int MAX_BOXES_BEFORE = 64;
  private static final int HEADER_BYTES = 8;
  private static final int FIRST_READ_BYTES = 64 << 10;

  private final ByteBuffer bytes;

  private MovieBoxParser(ByteBuffer bytes) {
    this.bytes = bytes;
  }

  static MovieBox read(ObjectStore store, StoredObject file) throws IOException {
    ByteBuffer bytes = find(store, file);
    return (MovieBox) new MovieBoxParser(bytes).parseBox(new ByteBufferByteChannel(bytes), "");
  }

  /** The box is before the samples or after them. Either takes one or two reads. */
  private static ByteBuffer find(ObjectStore store, StoredObject file) {
    ByteBuffer window = ByteBuffer.allocate(0);
    long windowStart = 0;
    long offset = 0;
    for (int box = 0; box < MAX_BOXES_BEFORE && offset + 2 * HEADER_BYTES <= file.size(); box++) {
      if (offset + 2 * HEADER_BYTES > windowStart + window.limit()) {
        windowStart = offset;
        window = read(store, file, offset, Math.min(FIRST_READ_BYTES, file.size() - offset));
      }
      int at = (int) (offset - windowStart);
      long size = Integer.toUnsignedLong(window.getInt(at));
      if (size == 1) {
        size = window.getLong(at + HEADER_BYTES);
      }
      if (size < HEADER_BYTES || size > file.size() - offset) {
        break;
      }
      if (typeAt(window, at).equals(MovieBox.TYPE)) {
        if (size > MAX_BYTES) {
          throw new ReelhouseException(ErrorCode.LIMIT_EXCEEDED, "its index exceeds 32 MiB");
        }
        return at + size <= window.limit()
            ? window.slice(at, (int) size)
            : read(store, file, offset, size);
      }
      offset += size;
    }
    throw ReelhouseException.damaged("it has no index, so it is cut off or not an MP4 file");
  }

  private static ByteBuffer read(ObjectStore store, StoredObject file, long offset, long length) {
    return store.read(file, offset, (int) length).order(ByteOrder.BIG_ENDIAN);
  }

  private static String typeAt(ByteBuffer bytes, int boxOffset) {
    byte[] type = new byte[4];
    bytes.get(boxOffset + 4, type);
    return IsoFile.bytesToFourCC(type);
  }

  @Override
  public ParsableBox parseBox(ReadableByteChannel channel, String parentType) throws IOException {
    int at = bytes.position();
    int size = bytes.getInt(at);
    String type = typeAt(bytes, at);
    if (size < HEADER_BYTES || size > bytes.remaining() || entries(type, at) > size / 4) {
      throw ReelhouseException.damaged("a box of its index claims more than it holds");
    }
    if (type.equals("mvex")) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED,
          "it is a fragmented MP4 file. Rewrite it with 'ffmpeg -i IN.mp4 -c copy OUT.mp4'");
    }
    return super.parseBox(channel, parentType);
  }

  /** How many entries, of four bytes or more, a table claims to list. */
  private long entries(String type, int at) {
    return Integer.toUnsignedLong(
        switch (type) {
          case "stts", "ctts", "stss", "stsc", "stco", "co64", "elst" -> bytes.getInt(at + 12);
          case "stsz" -> bytes.getInt(at + 12) == 0 ? bytes.getInt(at + 16) : 0;
          default -> 0;
        });
  }

  @Override
  public ParsableBox createBox(String type, byte @Nullable [] userType, String parent) {
    if (parent.equals(SampleDescriptionBox.TYPE) && SampleFormat.codecOf(type) != null) {
      return new VisualSampleEntry(type);
    }
    return switch (parent + "/" + type) {
      case "/moov" -> new MovieBox();
      case "moov/mvhd" -> new MovieHeaderBox();
      case "moov/trak" -> new TrackBox();
      case "trak/edts" -> new EditBox();
      case "edts/elst" -> new EditListBox();
      case "trak/mdia" -> new MediaBox();
      case "mdia/mdhd" -> new MediaHeaderBox();
      case "mdia/hdlr" -> new HandlerBox();
      case "mdia/minf" -> new MediaInformationBox();
      case "minf/stbl" -> new SampleTableBox();
      case "stbl/stsd" -> new SampleDescriptionBox();
      case "stbl/stts" -> new TimeToSampleBox();
      case "stbl/ctts" -> new CompositionTimeToSample();
      case "stbl/stss" -> new SyncSampleBox();
      case "stbl/stsc" -> new SampleToChunkBox();
      case "stbl/stsz" -> new SampleSizeBox();
      case "stbl/stco" -> new StaticChunkOffsetBox();
      case "stbl/co64" -> new ChunkOffset64BitBox();
      case "avc1/avcC", "avc3/avcC" -> new AvcConfigurationBox();
      case "hvc1/hvcC", "hev1/hvcC" -> new HevcConfigurationBox();
      default -> new UnknownBox(type);
    };
  }
}
