package dev.reelhouse.arrow;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.apache.arrow.flatbuf.KeyValue;
import org.apache.arrow.flatbuf.Type;
import org.apache.arrow.flatbuf.Union;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.DictionaryEncoding;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Reads a schema that may be damaged. Arrow Java's own conversion follows offsets without a bound,
 * so a few bytes that point at each other would exhaust the stack or the heap.
 */
final class SchemaReader {
  private static final int MAX_DEPTH = 64;

  /** The id in the stream of each dictionary field. The fields themselves all say 0. */
  final IdentityHashMap<Field, Long> dictionaryIds = new IdentityHashMap<>();

  private long budget;

  SchemaReader(int messageBytes) {
    budget = 4L * messageBytes;
  }

  Schema read(org.apache.arrow.flatbuf.Schema schema) {
    if (schema.endianness() != 0) {
      throw ReelhouseException.damaged("the Arrow data is big-endian");
    }
    List<Field> fields = new ArrayList<>();
    for (int i = 0; i < schema.fieldsLength(); i++) {
      fields.add(field(schema.fields(i), 1));
    }
    return new Schema(fields, metadata(schema.customMetadataLength(), schema::customMetadata));
  }

  private Field field(org.apache.arrow.flatbuf.Field field, int depth) {
    if (depth > MAX_DEPTH) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "an Arrow type is nested more than " + MAX_DEPTH + " deep");
    }
    String name = text(field.name());
    if (field.typeType() == Type.Union) {
      spend(4L * Integer.toUnsignedLong(((Union) field.type(new Union())).typeIdsLength()));
    }
    ArrowType type = ArrowType.getTypeForField(field);
    if (type instanceof ArrowType.Timestamp time && text(time.getTimezone()).isEmpty()) {
      type = new ArrowType.Timestamp(time.getUnit(), null);
    }
    List<Field> children = new ArrayList<>();
    for (int i = 0; i < field.childrenLength(); i++) {
      children.add(field(field.children(i), depth + 1));
    }
    var encoding = field.dictionary();
    DictionaryEncoding dictionary = null;
    if (encoding != null) {
      var index = encoding.indexType();
      dictionary =
          new DictionaryEncoding(
              0,
              encoding.isOrdered(),
              index == null ? null : new ArrowType.Int(index.bitWidth(), index.isSigned()));
    }
    Map<String, String> metadata = metadata(field.customMetadataLength(), field::customMetadata);
    var result =
        new Field(name, new FieldType(field.nullable(), type, dictionary, metadata), children);
    BufferLayout layout = BufferLayout.of(encoding == null ? result : Fields.valuesOf(result));
    boolean list =
        layout.kind() == BufferLayout.Kind.LIST
            || layout.kind() == BufferLayout.Kind.FIXED_LIST
            || layout.kind() == BufferLayout.Kind.LIST_VIEW;
    if (layout.width() < 0 || (list && children.size() != 1)) {
      throw ReelhouseException.damaged("the Arrow type of '" + name + "' is malformed");
    }
    if (encoding != null) {
      dictionaryIds.put(result, encoding.id());
    }
    return result;
  }

  private Map<String, String> metadata(int count, IntFunction<KeyValue> entries) {
    Map<String, String> metadata = new HashMap<>();
    for (int i = 0; i < count; i++) {
      KeyValue entry = entries.apply(i);
      metadata.put(text(entry.key()), text(entry.value()));
    }
    return metadata;
  }

  private String text(@Nullable String text) {
    spend(16L + (text == null ? 0 : text.length()));
    return text == null ? "" : text;
  }

  private void spend(long bytes) {
    budget -= bytes;
    if (budget < 0) {
      throw ReelhouseException.damaged("an Arrow schema describes more than its bytes can hold");
    }
  }
}
