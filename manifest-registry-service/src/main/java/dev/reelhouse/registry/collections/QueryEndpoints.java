package dev.reelhouse.registry.collections;

import dev.reelhouse.collections.Hit;
import dev.reelhouse.collections.Projection;
import dev.reelhouse.collections.Row;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.filter.Filter;
import dev.reelhouse.proto.chroma.CountPlan;
import dev.reelhouse.proto.chroma.CountResult;
import dev.reelhouse.proto.chroma.FilterOperator;
import dev.reelhouse.proto.chroma.GetPlan;
import dev.reelhouse.proto.chroma.GetResult;
import dev.reelhouse.proto.chroma.KNNBatchResult;
import dev.reelhouse.proto.chroma.KNNPlan;
import dev.reelhouse.proto.chroma.KNNProjectionRecord;
import dev.reelhouse.proto.chroma.KNNResult;
import dev.reelhouse.proto.chroma.LimitOperator;
import dev.reelhouse.proto.chroma.ProjectionOperator;
import dev.reelhouse.proto.chroma.ProjectionRecord;
import dev.reelhouse.proto.chroma.QueryExecutorGrpc;
import dev.reelhouse.proto.chroma.ScanOperator;
import dev.reelhouse.registry.collections.DatasetIndexes.View;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import java.util.function.UnaryOperator;
import org.springframework.stereotype.Component;

/** {@code QueryExecutor}: count, get and nearest neighbours. */
@Component
final class QueryEndpoints implements BindableService {
  private static final int MAX_REPLY_BYTES = 256 << 20;
  private static final int RECORD_OVERHEAD_BYTES = 200;

  private final CollectionStore collections;
  private final CollectionVersions versions;
  private final OpenVersions open;
  private final DatasetIndexes indexes;

  QueryEndpoints(
      CollectionStore collections,
      CollectionVersions versions,
      OpenVersions open,
      DatasetIndexes indexes) {
    this.collections = collections;
    this.versions = versions;
    this.open = open;
    this.indexes = indexes;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(QueryExecutorGrpc.getServiceDescriptor())
        .unary(QueryExecutorGrpc.getCountMethod(), this::count)
        .unary(QueryExecutorGrpc.getGetMethod(), this::get)
        .unary(QueryExecutorGrpc.getKNNMethod(), this::nearest)
        .build();
  }

  private CountResult count(CountPlan plan) {
    try (View view = view(find(plan.getScan()))) {
      return CountResult.newBuilder()
          .setCount(view.snapshot().count(Filter.all()))
          .setWarning(view.warning())
          .build();
    }
  }

  private GetResult get(GetPlan plan) {
    StoredCollection collection = find(plan.getScan());
    Filter filter = filter(plan.getFilter(), collection);
    LimitOperator limit = plan.getLimit();
    GetResult.Builder reply = GetResult.newBuilder();
    try (View view = view(collection)) {
      reply.setWarning(view.warning());
      Encoder encoder = new Encoder(view, plan.getProjection());
      view.snapshot()
          .scan(
              view.translate().apply(filter),
              Integer.toUnsignedLong(limit.getSkip()),
              limit.hasFetch() ? Integer.toUnsignedLong(limit.getFetch()) : Long.MAX_VALUE,
              encoder.projection)
          .forEach(row -> reply.addRecords(encoder.encode(row)));
    }
    return reply.build();
  }

  private KNNBatchResult nearest(KNNPlan plan) {
    StoredCollection collection = find(plan.getScan());
    Filter filter = filter(plan.getFilter(), collection);
    List<float[]> vectors =
        plan.getKnn().getEmbeddingsList().stream().map(RecordMessages::toFloats).toList();
    // An index checks the dimension itself, once it has followed its dataset.
    if (!collection.isIndex()) {
      vectors.forEach(vector -> collection.checkDimension(vector.length));
    } else if (collection.details().getDimension() == 0) {
      throw ReelhouseException.invalid(
          "The collection is a text or scalar index, and has no vectors");
    }
    KNNBatchResult.Builder reply = KNNBatchResult.newBuilder();
    try (View view = view(collection)) {
      reply.setWarning(view.warning());
      Encoder encoder = new Encoder(view, plan.getProjection().getProjection());
      view.snapshot()
          .nearest(
              vectors,
              Integer.toUnsignedLong(plan.getKnn().getFetch()),
              collection.details().getOptions().getEfSearch(),
              view.translate().apply(filter),
              encoder.projection)
          .forEach(
              hits -> {
                Rpcs.checkNotCancelled();
                KNNResult.Builder result = reply.addResultsBuilder();
                hits.forEach(
                    hit ->
                        result.addRecords(encoder.encode(hit, plan.getProjection().getDistance())));
              });
    }
    return reply.build();
  }

  private static Filter filter(FilterOperator operator, StoredCollection collection) {
    Filter filter = WhereTranslator.toFilter(operator);
    SchemaKeys.checkFilter(collection.details().getOptions(), filter);
    return filter;
  }

  private StoredCollection find(ScanOperator scan) {
    var named = scan.getCollection();
    return collections.get(named.getId(), named.getTenant(), named.getDatabase());
  }

  private View view(StoredCollection collection) {
    if (collection.isIndex()) {
      return indexes.open(collection);
    }
    return new View(
        versions.retrying(collection, current -> open.snapshot(current, current.settings())),
        UnaryOperator.identity(),
        UnaryOperator.identity(),
        "");
  }

  /** Makes the records of one reply, and stops it from growing without bound. */
  private static final class Encoder {
    private final View view;
    private final Projection projection;
    private long bytes;

    Encoder(View view, ProjectionOperator wanted) {
      this.view = view;
      this.projection =
          new Projection(wanted.getEmbedding(), wanted.getDocument(), wanted.getMetadata());
    }

    ProjectionRecord encode(Row row) {
      ProjectionRecord record =
          RecordMessages.toMessage(projection.metadata() ? view.describe().apply(row) : row);
      bytes += record.getSerializedSize() + RECORD_OVERHEAD_BYTES;
      if (bytes > MAX_REPLY_BYTES) {
        throw new ReelhouseException(
            ErrorCode.LIMIT_EXCEEDED,
            "A reply may take at most 256 MiB: read in pages, with limit and offset");
      }
      return record;
    }

    KNNProjectionRecord encode(Hit hit, boolean withDistance) {
      KNNProjectionRecord.Builder record =
          KNNProjectionRecord.newBuilder().setRecord(encode(hit.row()));
      return (withDistance ? record.setDistance(hit.score()) : record).build();
    }
  }
}
