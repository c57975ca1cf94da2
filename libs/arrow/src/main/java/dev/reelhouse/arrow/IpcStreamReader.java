package dev.reelhouse.arrow;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongConsumer;
import org.apache.arrow.flatbuf.DictionaryBatch;
import org.apache.arrow.flatbuf.MessageHeader;
import org.apache.arrow.flatbuf.RecordBatch;
import org.apache.arrow.vector.types.pojo.Field;
import org.jspecify.annotations.Nullable;

/**
 * Reads the messages of a stream that any Arrow library wrote, one at a time: many batches, plain
 * or compressed, with dictionaries that are replaced or grow by deltas.
 */
public final class IpcStreamReader {
  /** One dictionary's values so far. */
  private static final class Dictionary {
    Column values;
    long bytes;

    /** Holds {@link #values} once a delta has come, so that each costs only its own size. */
    @Nullable ColumnBuilder grown;

    Dictionary(Column values, long bytes) {
      this.values = values;
      this.bytes = bytes;
    }
  }

  private final Ipc.Header header;
  private final LongConsumer reserve;
  private final Map<Long, Field> fieldsById = new HashMap<>();
  private final Map<Long, Dictionary> dictionaries = new HashMap<>();
  private long dictionaryBytes;

  /**
   * @param reserve hears how many bytes the dictionaries and the current message take together,
   *     before they are decompressed or copied, and may throw to refuse them
   */
  public IpcStreamReader(Ipc.Header header, LongConsumer reserve) {
    this.header = header;
    this.reserve = reserve;
    header.dictionaryIds.forEach((field, id) -> fieldsById.put(id, Fields.valuesOf(field)));
  }

  /** Takes a heap buffer with one message. Returns its batch, or null for a dictionary. */
  public @Nullable Batch read(ByteBuffer bytes) {
    IpcMessage message = Ipc.checked(() -> first(bytes));
    if (message.header().headerType() == MessageHeader.DictionaryBatch) {
      var _ = Ipc.checked(() -> addDictionary(message));
      return null;
    }
    return Ipc.checked(
        () -> {
          var batch = (RecordBatch) message.header().header(new RecordBatch());
          return open(batch, message.body()).read(header.schema());
        });
  }

  private static IpcMessage first(ByteBuffer bytes) {
    IpcMessage message = IpcMessage.next(bytes.slice().order(LITTLE_ENDIAN));
    byte type = message == null ? MessageHeader.NONE : message.header().headerType();
    if (message == null
        || (type != MessageHeader.RecordBatch && type != MessageHeader.DictionaryBatch)) {
      throw ReelhouseException.damaged("an Arrow message is neither a batch nor a dictionary");
    }
    return message;
  }

  private BatchReader open(RecordBatch batch, ByteBuffer body) {
    long plainBytes = BufferCodec.plainBytes(batch, body);
    reserve.accept(dictionaryBytes + plainBytes);
    return new BatchReader(batch, body, plainBytes, this::values);
  }

  private Column values(Field field) {
    Dictionary dictionary = dictionaries.get(header.dictionaryIds.get(field));
    return dictionary == null
        ? new ColumnBuilder(Fields.valuesOf(field)).build()
        : dictionary.values;
  }

  private Dictionary addDictionary(IpcMessage message) {
    var batch = (DictionaryBatch) message.header().header(new DictionaryBatch());
    Field field = fieldsById.get(batch.id());
    if (field == null) {
      throw ReelhouseException.damaged("an Arrow dictionary belongs to no column");
    }
    Column values = open(batch.data(), message.body()).column(field);
    long bytes =
        Math.max(
            BufferCodec.plainBytes(batch.data(), message.body()),
            values.byteSize(0, values.length()));
    Dictionary dictionary = dictionaries.get(batch.id());
    dictionaryBytes += bytes - (dictionary == null || batch.isDelta() ? 0 : dictionary.bytes);
    reserve.accept(dictionaryBytes);
    if (dictionary == null || !batch.isDelta()) {
      dictionary = new Dictionary(values, bytes);
      dictionaries.put(batch.id(), dictionary);
      return dictionary;
    }
    if (dictionary.grown == null) {
      dictionary.grown = new ColumnBuilder(PlainTypes.of(field));
      dictionary.grown.append(dictionary.values, 0, dictionary.values.length());
    }
    dictionary.grown.append(values, 0, values.length());
    dictionary.values = dictionary.grown.build();
    dictionary.bytes += bytes;
    return dictionary;
  }
}
