package dev.reelhouse.gateway.chroma;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.chroma.CountPlan;
import dev.reelhouse.proto.chroma.CountRecordsRequest;
import dev.reelhouse.proto.chroma.CountRecordsResponse;
import dev.reelhouse.proto.chroma.FilterOperator;
import dev.reelhouse.proto.chroma.GetPlan;
import dev.reelhouse.proto.chroma.GetVectorsRequest;
import dev.reelhouse.proto.chroma.GetVectorsResponse;
import dev.reelhouse.proto.chroma.KNNPlan;
import dev.reelhouse.proto.chroma.KNNProjectionRecord;
import dev.reelhouse.proto.chroma.KNNResult;
import dev.reelhouse.proto.chroma.MetadataEmbeddingRecord;
import dev.reelhouse.proto.chroma.ProjectionOperator;
import dev.reelhouse.proto.chroma.ProjectionRecord;
import dev.reelhouse.proto.chroma.QueryExecutorGrpc;
import dev.reelhouse.proto.chroma.QueryExecutorGrpc.QueryExecutorBlockingStub;
import dev.reelhouse.proto.chroma.QueryMetadataRequest;
import dev.reelhouse.proto.chroma.QueryMetadataResponse;
import dev.reelhouse.proto.chroma.QueryVectorsRequest;
import dev.reelhouse.proto.chroma.QueryVectorsResponse;
import dev.reelhouse.proto.chroma.ScanOperator;
import dev.reelhouse.proto.chroma.UpdateMetadataValue;
import dev.reelhouse.proto.chroma.UserIds;
import dev.reelhouse.proto.chroma.VectorQueryResult;
import dev.reelhouse.proto.chroma.VectorQueryResults;
import dev.reelhouse.proto.collections.CollectionRef;
import dev.reelhouse.service.InternalChannels;
import java.util.List;
import org.springframework.stereotype.Component;

/** {@code MetadataReader} and {@code VectorReader}, in terms of {@code QueryExecutor}. */
@Component
final class ReaderServices {
  private final QueryExecutorBlockingStub queries;
  private final CollectionAccess access;

  ReaderServices(InternalChannels channels, CollectionAccess access) {
    this.queries = QueryExecutorGrpc.newBlockingStub(channels.registry());
    this.access = access;
  }

  CountRecordsResponse countRecords(CountRecordsRequest request) {
    CountPlan plan = CountPlan.newBuilder().setScan(scan(request.getCollectionId())).build();
    return CountRecordsResponse.newBuilder().setCount(queries.count(plan).getCount()).build();
  }

  QueryMetadataResponse queryMetadata(QueryMetadataRequest request) {
    GetPlan.Builder plan = GetPlan.newBuilder().setScan(scan(request.getCollectionId()));
    if (request.hasIds()) {
      plan.getFilterBuilder().setIds(request.getIds());
    }
    if (request.hasWhere()) {
      plan.getFilterBuilder().setWhere(request.getWhere());
    }
    if (request.hasWhereDocument()) {
      plan.getFilterBuilder().setWhereDocument(request.getWhereDocument());
    }
    if (request.hasLimit()) {
      plan.getLimitBuilder().setFetch(request.getLimit());
    }
    plan.getLimitBuilder().setSkip(request.getOffset());
    plan.getProjectionBuilder()
        .setMetadata(request.getIncludeMetadata())
        .setDocument(request.getIncludeMetadata());
    QueryMetadataResponse.Builder reply = QueryMetadataResponse.newBuilder();
    for (ProjectionRecord found : queries.get(plan.build()).getRecordsList()) {
      MetadataEmbeddingRecord.Builder record = reply.addRecordsBuilder().setId(found.getId());
      if (found.hasMetadata()) {
        record.setMetadata(found.getMetadata());
      }
      if (found.hasDocument()) {
        record
            .getMetadataBuilder()
            .putMetadata(
                ValueJson.DOCUMENT,
                UpdateMetadataValue.newBuilder().setStringValue(found.getDocument()).build());
      }
    }
    return reply.build();
  }

  GetVectorsResponse getVectors(GetVectorsRequest request) {
    GetPlan plan =
        GetPlan.newBuilder()
            .setScan(scan(request.getCollectionId()))
            .setFilter(idsOrAll(request.getIdsList()))
            .setProjection(ProjectionOperator.newBuilder().setEmbedding(true))
            .build();
    GetVectorsResponse.Builder reply = GetVectorsResponse.newBuilder();
    for (ProjectionRecord found : queries.get(plan).getRecordsList()) {
      reply.addRecordsBuilder().setId(found.getId()).setVector(found.getEmbedding());
    }
    return reply.build();
  }

  QueryVectorsResponse queryVectors(QueryVectorsRequest request) {
    if (request.getK() < 0) {
      throw ReelhouseException.invalid("k must not be negative");
    }
    KNNPlan.Builder plan =
        KNNPlan.newBuilder()
            .setScan(scan(request.getCollectionId()))
            .setFilter(idsOrAll(request.getAllowedIdsList()));
    plan.getKnnBuilder().addAllEmbeddings(request.getVectorsList()).setFetch(request.getK());
    plan.getProjectionBuilder()
        .setDistance(true)
        .getProjectionBuilder()
        .setEmbedding(request.getIncludeEmbeddings());
    QueryVectorsResponse.Builder reply = QueryVectorsResponse.newBuilder();
    for (KNNResult result : queries.kNN(plan.build()).getResultsList()) {
      VectorQueryResults.Builder hits = reply.addResultsBuilder();
      for (KNNProjectionRecord found : result.getRecordsList()) {
        VectorQueryResult.Builder hit =
            hits.addResultsBuilder()
                .setId(found.getRecord().getId())
                .setDistance(found.getDistance());
        if (found.getRecord().hasEmbedding()) {
          hit.setVector(found.getRecord().getEmbedding());
        }
      }
    }
    return reply.build();
  }

  private ScanOperator scan(String collectionId) {
    return access.scan(CollectionRef.newBuilder().setId(collectionId).build());
  }

  private static FilterOperator idsOrAll(List<String> ids) {
    FilterOperator.Builder filter = FilterOperator.newBuilder();
    return (ids.isEmpty() ? filter : filter.setIds(UserIds.newBuilder().addAllIds(ids))).build();
  }
}
