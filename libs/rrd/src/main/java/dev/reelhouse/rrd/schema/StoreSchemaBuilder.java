package dev.reelhouse.rrd.schema;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.arrow.vector.types.pojo.Schema;

/** Collects the schema of one store: the union of the columns of its chunks. */
public final class StoreSchemaBuilder {
  private static final int MAX_COLUMNS = 200_000;

  private record Use(
      String entityPath, Descriptor descriptor, Field item, boolean isStatic, boolean isEmpty) {}

  private final Map<String, Timeline> timelines = new HashMap<>();
  private final Map<String, Use> components = new HashMap<>();

  /** The schema in a footer, brought up to date. Those of Rerun 0.28 and 0.29 repeat columns. */
  public static HashedSchema fromFooter(Schema stored) {
    StoreSchemaBuilder builder = new StoreSchemaBuilder();
    for (Field field : stored.getFields()) {
      switch (Sorbet.kind(field)) {
        case ROW_ID -> {}
        case TIME -> builder.add(Timeline.of(field));
        case COMPONENT ->
            builder.add(
                EntityPaths.canonical(field.getMetadata().getOrDefault(Sorbet.ENTITY_PATH, "/")),
                requireNonNull(SorbetMigrations.FOOTER.descriptor(field)),
                field,
                Sorbet.flag(field, Sorbet.IS_STATIC),
                Sorbet.flag(field, Sorbet.IS_EMPTY));
      }
    }
    return builder.build();
  }

  /** The field of a component's instances. A column that is not a list holds one in each row. */
  public static Field item(Field component) {
    boolean list = component.getType() instanceof ArrowType.List;
    Field item = list ? component.getChildren().getFirst() : component;
    var type =
        new FieldType(true, item.getType(), item.getDictionary(), list ? item.getMetadata() : null);
    return new Field("item", type, item.getChildren());
  }

  public void add(Timeline timeline) {
    Timeline earlier = timelines.putIfAbsent(timeline.name(), timeline);
    if (earlier != null && !earlier.equals(timeline)) {
      throw ReelhouseException.damaged(
          "timeline '%s' is a %s in one chunk and a %s in another"
              .formatted(timeline.name(), earlier.kind().label(), timeline.kind().label()));
    }
  }

  /** Notes a use of a column. The first use fixes its type, as it does in Rerun's own footers. */
  public void add(
      String entityPath, Descriptor descriptor, Field column, boolean isStatic, boolean isEmpty) {
    components.compute(
        descriptor.columnName(entityPath),
        (_, first) ->
            first == null
                ? new Use(entityPath, descriptor, item(column), isStatic, isEmpty)
                : new Use(
                    entityPath,
                    first.descriptor,
                    first.item,
                    first.isStatic || isStatic,
                    first.isEmpty && isEmpty));
    if (components.size() + timelines.size() > MAX_COLUMNS) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "it has more than " + MAX_COLUMNS + " columns");
    }
  }

  public HashedSchema build() {
    List<Field> fields = new ArrayList<>(List.of(Sorbet.ROW_ID));
    timelines.values().forEach(timeline -> fields.add(timeline.field()));
    components.forEach(
        (name, use) -> {
          List<String> flags = new ArrayList<>();
          if (use.isStatic) {
            flags.add(Sorbet.IS_STATIC);
          }
          if (use.isEmpty) {
            flags.add(Sorbet.IS_EMPTY);
          }
          if (use.descriptor.equals(Descriptor.CLEAR)) {
            flags.add(Sorbet.IS_TOMBSTONE);
          }
          fields.add(use.descriptor.field(name, use.entityPath, use.item, flags));
        });
    return HashedSchema.of(fields);
  }
}
