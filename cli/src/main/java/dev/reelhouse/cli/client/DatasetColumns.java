package dev.reelhouse.cli.client;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.cloud.GetDatasetSchemaRequest;
import dev.reelhouse.proto.cloud.IndexColumn;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.RerunCloudServiceBlockingStub;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.arrow.vector.types.pojo.Field;

/** A dataset's schema, for commands that name a column. */
public record DatasetColumns(List<Field> fields) {
  private static final int NAMES_SHOWN = 20;

  public static DatasetColumns of(RerunCloudServiceBlockingStub dataset) {
    var schema = dataset.getDatasetSchema(GetDatasetSchemaRequest.getDefaultInstance()).getSchema();
    return new DatasetColumns(Dataframes.decode(schema).getFields());
  }

  /** The leading slash may be left out. */
  public Field component(String name) {
    List<Field> components =
        fields.stream().filter(field -> Sorbet.kind(field) == Sorbet.Kind.COMPONENT).toList();
    return components.stream()
        .filter(field -> field.getName().equals(name) || field.getName().equals("/" + name))
        .findFirst()
        .orElseThrow(
            () ->
                ReelhouseException.notFound(
                    "The dataset has no column '" + name + "'. It has " + names(components)));
  }

  public static IndexColumn toIndexColumn(Field component) {
    IndexColumn.Builder column = IndexColumn.newBuilder();
    column
        .getEntityPathBuilder()
        .setPath(requireNonNull(component.getMetadata().get(Sorbet.ENTITY_PATH)));
    column.getComponentBuilder().setComponent(Descriptor.of(component).component());
    return column.build();
  }

  private static String names(List<Field> fields) {
    return fields.stream()
        .limit(NAMES_SHOWN)
        .map(Field::getName)
        .collect(Collectors.joining(", ", "[", fields.size() > NAMES_SHOWN ? ", ...]" : "]"));
  }
}
