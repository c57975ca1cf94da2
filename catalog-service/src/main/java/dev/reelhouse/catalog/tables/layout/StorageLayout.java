package dev.reelhouse.catalog.tables.layout;

import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import java.nio.ByteBuffer;
import java.util.Base64;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiPredicate;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Maps the schema that a table was given to the one that Lance stores, and back.
 *
 * <p>Lance 7 changes dictionaries when it merges them, and fails on most fixed-size lists other
 * than vectors of numbers and on the null type inside a struct. So a dictionary is stored as its
 * values, such a list as a plain list, and a nested null as a boolean. A column that is stored in
 * another form carries the given one in its metadata.
 */
public enum StorageLayout {
  /** Vectors stay fixed-size lists, which Lance's vector search needs. */
  USUAL,
  /**
   * For a column whose values Lance gets wrong in the usual layout. Vectors are plain lists too,
   * and a nullable struct with a list inside is a list of one struct.
   */
  FALLBACK;

  /** The given column, as a Base64 Arrow IPC stream of one field. The 1 is the format's version. */
  private static final String GIVEN_FIELD = "reelhouse:given_field:1";

  private static final String EXTENSION = "ARROW:extension:name";
  private static final Pattern PLAIN_TIME_ZONE = Pattern.compile("\\w[\\w/+-]*");

  /** The schema that Lance gets for a table of {@code given}. */
  public Schema stored(Schema given) {
    return mapColumns(
        given,
        column -> {
          Field stored = stored(column, false);
          // Lance forgets the name and the metadata of a vector's items.
          if (stored.equals(column)
              && !Schemas.anyField(List.of(column), StorageLayout::isVector)) {
            return stored;
          }
          Map<String, String> metadata = new HashMap<>(stored.getMetadata());
          byte[] encoded = Ipc.writeSchema(new Schema(List.of(column)));
          metadata.put(GIVEN_FIELD, Base64.getEncoder().encodeToString(encoded));
          return Fields.withMetadata(stored, metadata);
        });
  }

  /** A stored schema with one column in the fallback layout, or with all if none is named. */
  public static Schema withFallback(Schema stored, Schema given, @Nullable String column) {
    Schema fallback = FALLBACK.stored(given);
    return mapColumns(
        stored,
        field ->
            column == null || field.getName().equals(column)
                ? fallback.findField(field.getName())
                : field);
  }

  /** Whether Lance can be trusted with more rows of a stored schema, whoever chose it. */
  public static boolean isSafe(Schema stored) {
    return !Schemas.anyField(stored.getFields(), StorageLayout::isJson)
        && stored.getFields().stream()
            .allMatch(column -> sameBuffers(column, USUAL.stored(column, false)));
  }

  /**
   * The schema that clients see for a stored one.
   *
   * @param known a schema that the table was given at some time, for columns that do not carry it
   */
  public static Schema given(Schema stored, @Nullable Schema known) {
    Map<String, Field> columns = new HashMap<>();
    if (known != null) {
      known.getFields().forEach(column -> columns.put(column.getName(), column));
    }
    return mapColumns(stored, column -> given(column, columns.get(column.getName())));
  }

  /** The same columns with each dictionary replaced by its values. */
  public static Schema withoutDictionaries(Schema schema) {
    return mapColumns(schema, StorageLayout::withoutDictionaries);
  }

  public static boolean hasDictionaries(Schema schema) {
    return Schemas.anyField(schema.getFields(), field -> field.getDictionary() != null);
  }

  public static boolean sameBuffers(Schema one, Schema other) {
    FieldType row = FieldType.nullable(ArrowType.Struct.INSTANCE);
    return sameBuffers(new Field("", row, one.getFields()), new Field("", row, other.getFields()));
  }

  /** Whether the buffers of one field's values can stand for the other's as they are. */
  public static boolean sameBuffers(Field one, Field other) {
    boolean times = one.getType() instanceof ArrowType.Timestamp;
    boolean sameType =
        times
            ? Schemas.family(one.getType()).equals(Schemas.family(other.getType()))
            : one.getType().equals(other.getType());
    return sameType
        && Objects.equals(indexType(one), indexType(other))
        && allChildren(
            one,
            other,
            (a, b) ->
                sameBuffers(a, b)
                    && (!(one.getType() instanceof ArrowType.Struct)
                        || a.getName().equals(b.getName())));
  }

  private Field stored(Field field, boolean nested) {
    List<Field> children = field.getChildren().stream().map(child -> stored(child, true)).toList();
    ArrowType type =
        switch (field.getType()) {
          case ArrowType.Null _ when nested -> Fields.BOOL;
          case ArrowType.FixedSizeList _ when this == FALLBACK || !isVector(field) ->
              ArrowType.List.INSTANCE;
          case ArrowType.Timestamp time
              when time.getTimezone() != null
                  && !PLAIN_TIME_ZONE.matcher(time.getTimezone()).matches() ->
              Schemas.family(time);
          case ArrowType other -> other;
        };
    if (type instanceof ArrowType.Map) {
      // Its entries are a struct, but Arrow forbids a nullable key.
      Field entries = children.getFirst();
      List<Field> pair = entries.getChildren();
      children =
          List.of(
              Fields.withChildren(
                  entries, List.of(Fields.withNullable(pair.getFirst(), false), pair.getLast())));
    } else if (type instanceof ArrowType.Struct || type instanceof ArrowType.FixedSizeList) {
      // The children of a null row are null too, and Lance checks them against their fields.
      children = children.stream().map(child -> Fields.withNullable(child, true)).toList();
    }
    if (this == FALLBACK
        && type instanceof ArrowType.Struct
        && field.isNullable()
        && Schemas.anyField(children, StorageLayout::isList)) {
      children = List.of(new Field("item", FieldType.notNullable(type), children));
      type = ArrowType.List.INSTANCE;
    }
    return new Field(
        field.getName(),
        new FieldType(field.isNullable(), type, null, inertMetadata(field)),
        children);
  }

  /** A field's metadata, without what would make Lance store it differently. */
  private static Map<String, String> inertMetadata(Field field) {
    Map<String, String> metadata = new HashMap<>(field.getMetadata());
    metadata
        .keySet()
        .removeIf(
            key ->
                key.startsWith("lance-encoding:")
                    || key.startsWith("lance:")
                    || key.equals(GIVEN_FIELD)
                    || (isJson(field) && key.startsWith("ARROW:extension:")));
    return metadata;
  }

  private static Field given(Field stored, @Nullable Field known) {
    Map<String, String> metadata = new HashMap<>(stored.getMetadata());
    String encoded = metadata.remove(GIVEN_FIELD);
    if (encoded == null) {
      boolean same =
          known != null
              && sameBuffers(known, stored)
              && sameNullability(known, stored)
              && inertMetadata(known).equals(inertMetadata(stored));
      return same ? Objects.requireNonNull(known) : stored;
    }
    Field carried = decode(encoded);
    // Another program may have changed the column since.
    if (carried == null
        || Stream.of(values()).noneMatch(way -> sameBuffers(way.stored(carried, false), stored))) {
      return Fields.withMetadata(stored, metadata);
    }
    carried.getMetadata().forEach(metadata::putIfAbsent);
    return new Field(
        stored.getName(),
        new FieldType(stored.isNullable(), carried.getType(), carried.getDictionary(), metadata),
        carried.getChildren());
  }

  private static @Nullable Field decode(String encoded) {
    try {
      Schema schema = Ipc.readSchema(ByteBuffer.wrap(Base64.getDecoder().decode(encoded)));
      return Schemas.forNewTable(schema).getFields().getFirst();
    } catch (IllegalArgumentException | ReelhouseException e) {
      return null;
    }
  }

  private static boolean sameNullability(Field one, Field other) {
    return one.isNullable() == other.isNullable()
        && (isVector(one) || allChildren(one, other, StorageLayout::sameNullability));
  }

  private static boolean allChildren(Field one, Field other, BiPredicate<Field, Field> test) {
    int count = one.getChildren().size();
    return count == other.getChildren().size()
        && IntStream.range(0, count)
            .allMatch(i -> test.test(one.getChildren().get(i), other.getChildren().get(i)));
  }

  private static Field withoutDictionaries(Field field) {
    return new Field(
        field.getName(),
        new FieldType(field.isNullable(), field.getType(), null, field.getMetadata()),
        field.getChildren().stream().map(StorageLayout::withoutDictionaries).toList());
  }

  private static boolean isVector(Field field) {
    return field.getType() instanceof ArrowType.FixedSizeList
        && Schemas.isFixed(field)
        && !Schemas.anyField(field.getChildren(), item -> item.getType().equals(Fields.BOOL));
  }

  private static boolean isList(Field field) {
    return !field.getChildren().isEmpty() && !(field.getType() instanceof ArrowType.Struct);
  }

  private static boolean isJson(Field field) {
    return field.getMetadata().getOrDefault(EXTENSION, "").matches("(arrow|lance)\\.json");
  }

  private static @Nullable ArrowType indexType(Field field) {
    return field.getDictionary() == null ? null : field.getDictionary().getIndexType();
  }

  private static Schema mapColumns(Schema schema, UnaryOperator<Field> change) {
    return new Schema(schema.getFields().stream().map(change).toList(), schema.getCustomMetadata());
  }
}
