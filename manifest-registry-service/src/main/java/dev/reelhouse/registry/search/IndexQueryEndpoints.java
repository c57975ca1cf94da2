package dev.reelhouse.registry.search;

import com.google.common.primitives.Floats;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.collections.Hit;
import dev.reelhouse.collections.Metric;
import dev.reelhouse.collections.Projection;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Values;
import dev.reelhouse.proto.cloud.FetchChunkManifestResponse;
import dev.reelhouse.proto.cloud.IndexProperties.PropsCase;
import dev.reelhouse.proto.cloud.SearchDatasetResponse;
import dev.reelhouse.proto.cloud.VectorIndexQuery;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.registry.IndexCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.proto.registry.SearchDatasetCall;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.collections.DatasetIndexes;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** The calls that read an index. */
@Component
final class IndexQueryEndpoints implements RegistryEndpoints {
  private static final int DEFAULT_TOP_K = 10;

  private final SearchIndexes indexes;
  private final IndexReaders readers;

  IndexQueryEndpoints(SearchIndexes indexes, IndexReaders readers) {
    this.indexes = indexes;
    this.readers = readers;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.stream(ManifestRegistryServiceGrpc.getSearchDatasetMethod(), this::search).stream(
        ManifestRegistryServiceGrpc.getFetchChunkManifestMethod(), this::fetchManifest);
  }

  private void search(SearchDatasetCall call, Replies<SearchDatasetResponse> replies) {
    StoredCollection index = indexes.get(DatasetRef.of(call.getEntry()), call.getColumn());
    IndexSpec spec = IndexSpec.of(index);
    // The two messages number the kinds alike.
    int asked = call.getProperties().getPropsCase().getNumber();
    if (asked != 0 && asked != spec.kind().getNumber()) {
      throw ReelhouseException.invalid(
          "Column '%s' has a %s index, which cannot answer this kind of search"
              .formatted(spec.column().getName(), IndexReports.kindName(spec)));
    }
    List<@Nullable Object> query = query(call.getQuery());
    Filter where = Filter.parse(call.getSegmentFilter());
    try (IndexReaders.Reader reader = readers.read(index, spec)) {
      Filter segments = reader.inSegments(where);
      String warning = reader.warning(segments);
      VectorIndexQuery options = call.getProperties().getVector();
      long topK = options.hasTopK() ? Integer.toUnsignedLong(options.getTopK()) : DEFAULT_TOP_K;
      new HitTable(spec, reader)
          .withScore(spec.kind() == PropsCase.VECTOR ? "_distance" : "_score")
          .send(
              call.getScanParameters(),
              (limit, projection) ->
                  switch (spec.kind()) {
                    case INVERTED -> reader.rows.search(text(query), limit, segments, projection);
                    case VECTOR ->
                        reader
                            .rows
                            .nearest(
                                List.of(vector(query)),
                                Math.min(topK, limit),
                                index.details().getOptions().getEfSearch(),
                                segments,
                                projection)
                            .findFirst()
                            .orElseThrow();
                    case BTREE, PROPS_NOT_SET ->
                        all(
                            reader,
                            new Filter.And(List.of(segments, equalTo(spec, query))),
                            limit,
                            projection);
                  },
              data ->
                  replies.send(
                      SearchDatasetResponse.newBuilder()
                          .setData(withWarning(data, warning))
                          .setWarning(warning)
                          .build()));
    }
  }

  private void fetchManifest(IndexCall call, Replies<FetchChunkManifestResponse> replies) {
    StoredCollection index = indexes.get(DatasetRef.of(call.getEntry()), call.getColumn());
    IndexSpec spec = IndexSpec.of(index);
    try (IndexReaders.Reader reader = readers.read(index, spec)) {
      new HitTable(spec, reader)
          .send(
              call.getScanParameters(),
              (limit, projection) -> all(reader, Filter.all(), limit, projection),
              data ->
                  replies.send(
                      FetchChunkManifestResponse.newBuilder()
                          .setData(withWarning(data, reader.warning(Filter.all())))
                          .build()));
    }
  }

  /** Rerun's clients pass a schema's metadata on, and drop fields that they do not know. */
  private static DataframePart withWarning(DataframePart data, String warning) {
    if (warning.isEmpty()) {
      return data;
    }
    Batch batch = Dataframes.decode(data);
    Schema schema =
        new Schema(batch.schema().getFields(), Map.of(DatasetIndexes.WARNING_KEY, warning));
    return Dataframes.encode(new Batch(schema, batch.rows(), batch.columns()));
  }

  private static Stream<Hit> all(
      IndexReaders.Reader reader, Filter filter, long limit, Projection projection) {
    return reader.rows.scan(filter, 0, limit, projection).map(row -> new Hit(row, 1));
  }

  /** The rows of the query's one column. */
  private static List<@Nullable Object> query(DataframePart part) {
    Batch batch = Dataframes.decode(part);
    if (batch.columns().size() != 1 || batch.rows() > Metric.MAX_DIMENSIONS) {
      throw ReelhouseException.invalid(
          "The query must have one column, of at most " + Metric.MAX_DIMENSIONS + " rows");
    }
    List<@Nullable Object> rows = new ArrayList<>();
    for (int row = 0; row < batch.rows(); row++) {
      int at = row;
      rows.add(
          Ipc.checked(() -> Optional.ofNullable(batch.columns().getFirst().value(at)))
              .orElse(null));
    }
    return rows;
  }

  private static String text(List<@Nullable Object> query) {
    if (query.size() == 1 && query.getFirst() instanceof String text) {
      return text;
    }
    throw ReelhouseException.invalid("The query of a text search must be one string");
  }

  private static float[] vector(List<@Nullable Object> query) {
    List<?> items = query.size() == 1 && query.getFirst() instanceof List<?> list ? list : query;
    return Floats.toArray(items.stream().map(Instances::toFloat).toList());
  }

  private static Filter equalTo(IndexSpec spec, List<@Nullable Object> query) {
    Object value = query.size() == 1 ? query.getFirst() : null;
    if (value == null) {
      throw ReelhouseException.invalid("The query of a scalar search must be one value");
    }
    return new Filter.In(
        Instances.VALUE, List.of(Instances.storable(Values.forColumn(spec.column(), value))));
  }
}
