package dev.reelhouse.rrd;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.WireFormat;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.proto.common.Compression;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.proto.logmsg.Encoding;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Timeline;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the first bytes of a stored chunk tell. Writers put row ids and times before the components,
 * so the times of pictures can be had without the pictures.
 *
 * @param cells how many rows have each component
 */
public record ChunkHead(
    Tuid id,
    String entityPath,
    Column rowIds,
    Map<Timeline, Column> times,
    Map<Descriptor, Integer> cells) {
  private static final int SCHEMA_BYTES = 4096;

  /** An LZ4 block states a length in bytes that add up, until one is less than this. */
  private static final int MORE = 255;

  /** How much of a chunk's frame is likely to hold its head. */
  public static long likelyBytes(int rows, int timelines, int plainBytes) {
    return SCHEMA_BYTES + rows * (17L + 9L * timelines) + plainBytes / MORE;
  }

  /**
   * Null unless the head lies in these first bytes of a chunk's message. Damage also gives null,
   * and is left for a read of the whole chunk to name.
   */
  static @Nullable ChunkHead parse(ByteBuffer start, int plainBytes) {
    try {
      CodedInputStream in = CodedInputStream.newInstance(start.duplicate());
      int before = 0;
      for (int tag = in.readTag();
          WireFormat.getTagFieldNumber(tag) != ArrowMsg.PAYLOAD_FIELD_NUMBER;
          tag = in.readTag()) {
        in.skipField(tag);
        before = in.getTotalBytesRead();
      }
      int storedBytes = in.readRawVarint32();
      ArrowMsg message = ArrowMsg.parseFrom(start.slice(0, before));
      int at = in.getTotalBytesRead();
      ByteBuffer stored = start.slice(at, Math.clamp(storedBytes, 0, start.limit() - at));
      if (message.getEncoding() != Encoding.ENCODING_ARROW_IPC) {
        return null;
      }
      // The rest stays zero, and nothing that lies there is handed out.
      ByteBuffer plain = ByteBuffer.allocate(plainBytes);
      return Ipc.checked(
              () -> {
                if (message.getCompression() == Compression.COMPRESSION_LZ4) {
                  decompressStart(stored, plain);
                } else {
                  plain.put(stored);
                }
                return Optional.ofNullable(of(Ipc.read(plain.slice(0, plainBytes)), plain));
              })
          .orElse(null);
    } catch (IOException | ReelhouseException _) {
      return null;
    }
  }

  private static @Nullable ChunkHead of(Batch batch, ByteBuffer known) {
    Chunk chunk = Chunk.of(batch);
    boolean isKnown =
        batch.columns().stream().anyMatch(column -> column.equals(chunk.rowIds()))
            && Stream.concat(Stream.of(chunk.rowIds()), chunk.times().values().stream())
                .map(Column::values)
                .allMatch(values -> values.arrayOffset() + values.limit() <= known.position());
    Map<Descriptor, Integer> cells = new LinkedHashMap<>();
    chunk.components().forEach((name, own) -> cells.put(name, own.length() - own.nullCount()));
    return isKnown
        ? new ChunkHead(chunk.id(), chunk.entityPath(), chunk.rowIds(), chunk.times(), cells)
        : null;
  }

  /** Decodes as much of an LZ4 block as is there, which lz4-java cannot. */
  private static void decompressStart(ByteBuffer block, ByteBuffer plain) {
    block.order(LITTLE_ENDIAN);
    while (block.hasRemaining() && plain.hasRemaining()) {
      int token = Byte.toUnsignedInt(block.get());
      int literals = length(token >> 4, block);
      int copied = Math.min(literals, Math.min(block.remaining(), plain.remaining()));
      plain.put(block.slice(block.position(), copied));
      block.position(block.position() + copied);
      if (copied < literals || block.remaining() < 2) {
        return;
      }
      int distance = Short.toUnsignedInt(block.getShort());
      if (distance == 0 || distance > plain.position()) {
        throw ReelhouseException.damaged("a payload is not a valid LZ4 block");
      }
      for (int left = 4 + length(token & 15, block); left > 0 && plain.hasRemaining(); left--) {
        plain.put(plain.get(plain.position() - distance));
      }
    }
  }

  /** If the block ends within the length, this is less than it. */
  private static int length(int first, ByteBuffer block) {
    int length = first;
    for (int next = first == 15 ? MORE : 0; next == MORE && block.hasRemaining(); length += next) {
      next = Byte.toUnsignedInt(block.get());
    }
    return length;
  }

  public int rows() {
    return rowIds.length();
  }
}
