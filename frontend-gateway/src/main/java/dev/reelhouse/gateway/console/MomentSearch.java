package dev.reelhouse.gateway.console;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.browse.FindMomentsRequest;
import dev.reelhouse.proto.browse.Moments;
import dev.reelhouse.proto.cloud.IndexColumn;
import dev.reelhouse.proto.cloud.IndexConfig;
import dev.reelhouse.proto.cloud.SearchDatasetRequest;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.ScanParameters;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.SearchDatasetCall;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.rrd.schema.Descriptor;
import dev.reelhouse.rrd.schema.Sorbet;
import dev.reelhouse.rrd.schema.Timeline;
import dev.reelhouse.service.InternalChannels;
import org.apache.arrow.vector.types.pojo.Field;
import org.springframework.stereotype.Component;

/** Runs a typed query on an index, and takes the hits out of Arrow. */
@Component
final class MomentSearch {
  private static final int MAX_VALUE_CHARS = 1000;

  private final ManifestRegistryServiceGrpc.ManifestRegistryServiceBlockingStub registry;

  MomentSearch(InternalChannels channels) {
    this.registry = ManifestRegistryServiceGrpc.newBlockingStub(channels.registry());
  }

  Moments find(DatasetHandle entry, FindMomentsRequest request) {
    int limit = RowLimit.of(request.getLimit());
    IndexConfig index = request.getIndex();
    SearchDatasetRequest.Builder search =
        switch (index.getProperties().getPropsCase()) {
          case INVERTED -> SearchRequests.text(request.getQuery());
          case VECTOR -> SearchRequests.vector(request.getQuery(), limit);
          case BTREE, PROPS_NOT_SET ->
              SearchRequests.value(request.getQuery(), field(entry, index.getColumn()));
        };
    boolean vector = index.getProperties().hasVector();
    var call =
        SearchDatasetCall.newBuilder()
            .setEntry(entry)
            .setColumn(index.getColumn())
            .setQuery(search.getQuery())
            .setProperties(search.getProperties())
            .setSegmentFilter(request.getSegmentFilter())
            .setScanParameters(ScanParameters.newBuilder().setLimitLen(limit));
    Moments.Builder reply = Moments.newBuilder();
    registry
        .searchDataset(call.build())
        .forEachRemaining(
            part ->
                add(
                    Dataframes.decode(part.getData()),
                    vector,
                    reply.setWarning(part.getWarning())));
    return reply.build();
  }

  private static void add(Batch hits, boolean vector, Moments.Builder reply) {
    Column segments = requireNonNull(hits.find("rerun_segment_id"));
    Column times = requireNonNull(hits.find("timepoint"));
    Column scores = requireNonNull(hits.find(vector ? "_distance" : "_score"));
    Column values = requireNonNull(hits.find("instance"));
    reply.setTimelineKind(Timeline.of(times.field()).kind().label());
    for (int row = 0; row < hits.rows(); row++) {
      reply
          .addMomentsBuilder()
          .setSegmentId(segments.getString(row))
          .setTime(times.getLong(row))
          .setScore((float) scores.getDouble(row))
          .setValue(
              vector
                  ? ""
                  : Ascii.truncate(String.valueOf(values.value(row)), MAX_VALUE_CHARS, "…"));
    }
  }

  private Field field(DatasetHandle entry, IndexColumn column) {
    String entity = column.getEntityPath().getPath();
    String component = column.getComponent().getComponent();
    var schema = registry.getDatasetSchema(DatasetCall.newBuilder().setEntry(entry).build());
    return Dataframes.decode(schema.getSchema()).getFields().stream()
        .filter(field -> entity.equals(field.getMetadata().get(Sorbet.ENTITY_PATH)))
        .filter(field -> Descriptor.of(field).component().equals(component))
        .findFirst()
        .orElseThrow(
            () ->
                ReelhouseException.notFound(
                    "The dataset has no column '" + entity + ":" + component + "'"));
  }
}
