package dev.reelhouse.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.apache.arrow.flatbuf.DictionaryBatch;
import org.apache.arrow.flatbuf.KeyValue;
import org.apache.arrow.flatbuf.MessageHeader;
import org.apache.arrow.flatbuf.RecordBatch;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.Schema;

/**
 * Arrow IPC streams of one schema and at most one batch, which is all that Rerun uses.
 *
 * <p>Readers take a heap buffer's remaining bytes and leave its position. What they return shares
 * those bytes. Malformed input fails with {@code DAMAGED_DATA}.
 */
public final class Ipc {
  private static final byte[] END_OF_STREAM = {-1, -1, -1, -1, 0, 0, 0, 0};

  private Ipc() {}

  /** A parsed schema message, which can be kept for streams that start with the same bytes. */
  public static final class Header {
    private final Schema schema;
    final IdentityHashMap<Field, Long> dictionaryIds;

    private Header(Schema schema, IdentityHashMap<Field, Long> dictionaryIds) {
      this.schema = schema;
      this.dictionaryIds = dictionaryIds;
    }

    public Schema schema() {
      return schema;
    }

    /** Reads the one batch of the messages that follow the schema. */
    public Batch readBatch(ByteBuffer messages) {
      return checked(() -> batch(messages.slice().order(LITTLE_ENDIAN)));
    }

    private Batch batch(ByteBuffer stream) {
      Map<Long, IpcMessage> dictionaries = new HashMap<>();
      for (IpcMessage next = IpcMessage.next(stream);
          next != null;
          next = IpcMessage.next(stream)) {
        if (next.header().headerType() == MessageHeader.RecordBatch) {
          if (IpcMessage.next(stream) != null) {
            throw ReelhouseException.damaged("an Arrow stream holds more than one record batch");
          }
          var batch = (RecordBatch) next.header().header(new RecordBatch());
          return BatchReader.uncompressed(batch, next.body(), f -> values(f, dictionaries))
              .read(schema);
        }
        dictionaries.put(
            ((DictionaryBatch) next.header().header(new DictionaryBatch())).id(), next);
      }
      throw ReelhouseException.damaged("an Arrow stream holds no record batch");
    }

    private Column values(Field field, Map<Long, IpcMessage> dictionaries) {
      IpcMessage message = dictionaries.get(dictionaryIds.get(field));
      if (message == null) {
        return new ColumnBuilder(Fields.valuesOf(field)).build();
      }
      var dictionary = (DictionaryBatch) message.header().header(new DictionaryBatch());
      return BatchReader.uncompressed(
              dictionary.data(), message.body(), f -> values(f, dictionaries))
          .column(Fields.valuesOf(field));
    }
  }

  /** How many bytes of a stream its schema message takes. */
  public static int headerLength(ByteBuffer stream) {
    ByteBuffer cursor = stream.slice().order(LITTLE_ENDIAN);
    return checked(() -> IpcMessage.next(cursor) == null ? 0 : cursor.position());
  }

  public static Header readHeader(ByteBuffer stream) {
    return checked(
        () -> {
          IpcMessage message = IpcMessage.next(stream.slice().order(LITTLE_ENDIAN));
          if (message == null || message.header().headerType() != MessageHeader.Schema) {
            throw ReelhouseException.damaged("an Arrow stream does not start with a schema");
          }
          var table = new org.apache.arrow.flatbuf.Schema();
          message.header().header(table);
          SchemaReader reader = new SchemaReader(message.headerBytes());
          return new Header(reader.read(table), reader.dictionaryIds);
        });
  }

  /**
   * A copy of a stream's schema message in which some values of the schema's own metadata are
   * zeros. Streams whose copies are equal differ in nothing else, so one {@link Header} reads all.
   */
  public static ByteBuffer headerWithout(ByteBuffer stream, Predicate<String> isBlankedKey) {
    return checked(
        () -> {
          byte[] copy = new byte[headerLength(stream)];
          stream.get(stream.position(), copy);
          IpcMessage message = IpcMessage.next(ByteBuffer.wrap(copy).order(LITTLE_ENDIAN));
          if (message == null || message.header().headerType() != MessageHeader.Schema) {
            throw ReelhouseException.damaged("an Arrow stream does not start with a schema");
          }
          var table = new org.apache.arrow.flatbuf.Schema();
          message.header().header(table);
          long budget = copy.length;
          for (int i = 0; i < table.customMetadataLength() && budget > 0; i++) {
            KeyValue entry = table.customMetadata(i);
            ByteBuffer key = entry.keyAsByteBuffer();
            ByteBuffer value = entry.valueAsByteBuffer();
            if (key == null || value == null) {
              continue;
            }
            // Entries of a damaged schema may all point at one long text.
            budget -= (long) key.remaining() + value.remaining();
            int keyStart = key.arrayOffset() + key.position();
            if (isBlankedKey.test(new String(copy, keyStart, key.remaining(), UTF_8))) {
              int start = value.arrayOffset() + value.position();
              Arrays.fill(copy, start, start + value.remaining(), (byte) 0);
            }
          }
          return ByteBuffer.wrap(copy);
        });
  }

  /** The header with which to read batches that were written for this schema. */
  public static Header headerOf(Schema schema) {
    return readHeader(ByteBuffer.wrap(header(schema)));
  }

  public static Schema readSchema(ByteBuffer stream) {
    return readHeader(stream).schema();
  }

  public static Batch read(ByteBuffer stream) {
    return readHeader(stream).readBatch(afterHeader(stream));
  }

  /** The messages of a stream that follow its schema. */
  public static ByteBuffer afterHeader(ByteBuffer stream) {
    int length = headerLength(stream);
    return stream.slice(stream.position() + length, stream.remaining() - length);
  }

  /** The schema message alone. */
  public static byte[] header(Schema schema) {
    return SchemaWriter.write(schema);
  }

  /** A stream of a schema and no batch. */
  public static byte[] writeSchema(Schema schema) {
    return com.google.common.primitives.Bytes.concat(header(schema), END_OF_STREAM);
  }

  public static byte[] write(Batch batch) {
    return write(header(batch.schema()), batch);
  }

  /** Writes a stream whose schema message is already encoded, or is left out if that is empty. */
  public static byte[] write(byte[] header, Batch batch) {
    List<ByteBuffer> pieces = new ArrayList<>(List.of(ByteBuffer.wrap(header)));
    BatchWriter.write(batch, pieces);
    long size = END_OF_STREAM.length;
    for (ByteBuffer piece : pieces) {
      size += IpcMessage.align(piece.limit());
    }
    ByteBuffer stream = ByteBuffer.allocate(Math.toIntExact(size));
    int at = 0;
    for (ByteBuffer piece : pieces) {
      stream.put(at, piece, 0, piece.limit());
      at += (int) IpcMessage.align(piece.limit());
    }
    return stream.put(at, END_OF_STREAM).array();
  }

  /** A batch's messages, with no schema or end marker, as buffers that share its memory. */
  public static List<ByteBuffer> pieces(Batch batch) {
    List<ByteBuffer> pieces = new ArrayList<>();
    BatchWriter.write(batch, pieces);
    List<ByteBuffer> padded = new ArrayList<>();
    for (ByteBuffer piece : pieces) {
      padded.add(piece.slice(0, piece.limit()));
      padded.add(ByteBuffer.allocate((int) IpcMessage.align(piece.limit()) - piece.limit()));
    }
    return padded;
  }

  /** Runs code that follows offsets in untrusted Arrow data, and names what goes wrong. */
  public static <T> T checked(Supplier<T> read) {
    try {
      return read.get();
    } catch (ReelhouseException e) {
      throw e;
    } catch (RuntimeException e) {
      throw new ReelhouseException(ErrorCode.DAMAGED_DATA, "the Arrow data is malformed", e);
    }
  }
}
