package dev.reelhouse.gateway.chroma;

import com.google.common.collect.Lists;
import dev.reelhouse.proto.chroma.CountPlan;
import dev.reelhouse.proto.chroma.FilterOperator;
import dev.reelhouse.proto.chroma.GetPlan;
import dev.reelhouse.proto.chroma.GetResult;
import dev.reelhouse.proto.chroma.KNNBatchResult;
import dev.reelhouse.proto.chroma.KNNPlan;
import dev.reelhouse.proto.chroma.KNNProjectionRecord;
import dev.reelhouse.proto.chroma.KNNResult;
import dev.reelhouse.proto.chroma.LimitOperator;
import dev.reelhouse.proto.chroma.LogServiceGrpc;
import dev.reelhouse.proto.chroma.LogServiceGrpc.LogServiceBlockingStub;
import dev.reelhouse.proto.chroma.Operation;
import dev.reelhouse.proto.chroma.OperationRecord;
import dev.reelhouse.proto.chroma.ProjectionOperator;
import dev.reelhouse.proto.chroma.ProjectionRecord;
import dev.reelhouse.proto.chroma.PushLogsRequest;
import dev.reelhouse.proto.chroma.QueryExecutorGrpc;
import dev.reelhouse.proto.chroma.QueryExecutorGrpc.QueryExecutorBlockingStub;
import dev.reelhouse.proto.chroma.UpdateMetadataValue;
import dev.reelhouse.proto.collections.CollectionRef;
import dev.reelhouse.service.InternalChannels;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.springframework.stereotype.Component;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.NullNode;
import tools.jackson.databind.node.ObjectNode;
import tools.jackson.databind.node.StringNode;

/** The HTTP calls that read and write records. */
@Component
final class RecordHandlers {
  /** Chroma's own figure, so that loaders which were sized for it work. */
  static final int MAX_BATCH_SIZE = 5_461;

  private static final int DEFAULT_RESULTS = 10;
  private static final String DISTANCES = "distances";
  private static final Map<String, Function<ProjectionRecord, JsonNode>> COLUMNS =
      Map.of(
          "ids", record -> StringNode.valueOf(record.getId()),
          "embeddings",
              record ->
                  record.hasEmbedding()
                      ? ValueJson.toJson(record.getEmbedding())
                      : NullNode.instance,
          "documents",
              record ->
                  record.hasDocument()
                      ? StringNode.valueOf(record.getDocument())
                      : NullNode.instance,
          "metadatas", record -> ValueJson.toJson(record.getMetadata()),
          "uris",
              record ->
                  ValueJson.toJson(
                      record
                          .getMetadata()
                          .getMetadataOrDefault(
                              ValueJson.URI_KEY, UpdateMetadataValue.getDefaultInstance())));

  private final LogServiceBlockingStub log;
  private final QueryExecutorBlockingStub queries;
  private final CollectionAccess access;

  RecordHandlers(InternalChannels channels, CollectionAccess access) {
    this.log = LogServiceGrpc.newBlockingStub(channels.registry());
    this.queries = QueryExecutorGrpc.newBlockingStub(channels.registry());
    this.access = access;
  }

  Object write(HttpCall call, Operation operation) {
    Json request = call.body();
    List<Json> ids = request.get("ids").items();
    request.get("ids").require(ids.size() <= MAX_BATCH_SIZE, "at most " + MAX_BATCH_SIZE + " long");
    List<OperationRecord.Builder> records =
        ids.stream()
            .map(id -> OperationRecord.newBuilder().setId(id.text()).setOperation(operation))
            .toList();
    fill(records, request.get("embeddings"), (to, json) -> to.setVector(ValueJson.vector(json)));
    fill(records, request.get("metadatas"), (to, json) -> to.setMetadata(ValueJson.metadata(json)));
    fill(records, request.get("documents"), (to, json) -> putText(to, ValueJson.DOCUMENT, json));
    fill(records, request.get("uris"), (to, json) -> putText(to, ValueJson.URI_KEY, json));
    push(access.checked(call.byId()), records);
    return Map.of();
  }

  /** With a filter or a limit, this reads the ids and then deletes them, in two steps. */
  Object delete(HttpCall call) {
    Json request = call.body();
    FilterOperator filter = WhereJson.filter(request);
    List<String> ids = filter.getIds().getIdsList();
    if (filter.hasWhere()) {
      GetPlan plan = plan(call, request).build();
      ids = Lists.transform(queries.get(plan).getRecordsList(), ProjectionRecord::getId);
    } else {
      request.get("limit").require(!request.get("limit").isPresent(), "used with a filter");
    }
    CollectionRef collection = access.checked(call.byId());
    Function<String, OperationRecord.Builder> deletion =
        id -> OperationRecord.newBuilder().setId(id).setOperation(Operation.DELETE);
    push(collection, ids.stream().map(deletion).toList());
    return Map.of("deleted", ids.size());
  }

  Object count(HttpCall call) {
    return queries
        .count(CountPlan.newBuilder().setScan(access.scan(call.byId())).build())
        .getCount();
  }

  Object get(HttpCall call) {
    Json request = call.body();
    List<String> include = include(request, List.of("documents", "metadatas"));
    GetPlan plan = plan(call, request).setProjection(projection(include)).build();
    GetResult result = queries.get(plan);
    return columns(include, result.getWarning(), cell -> array(result.getRecordsList(), cell));
  }

  Object query(HttpCall call) {
    Json request = call.body();
    List<String> include = include(request, List.of("documents", "metadatas", DISTANCES));
    KNNPlan.Builder plan =
        KNNPlan.newBuilder().setScan(access.scan(call.byId())).setFilter(WhereJson.filter(request));
    plan.getProjectionBuilder().setProjection(projection(include)).setDistance(true);
    plan.getKnnBuilder()
        .setFetch(request.get("n_results").optional().map(Json::count).orElse(DEFAULT_RESULTS))
        .addAllEmbeddings(
            request.get("query_embeddings").items().stream().map(ValueJson::vector).toList());
    KNNBatchResult batch = queries.kNN(plan.build());
    List<KNNResult> results = batch.getResultsList();
    Function<Function<KNNProjectionRecord, JsonNode>, JsonNode> perQuery =
        cell -> array(results, result -> array(result.getRecordsList(), cell));
    ObjectNode reply =
        columns(
            include,
            batch.getWarning(),
            cell -> perQuery.apply(hit -> cell.apply(hit.getRecord())));
    return reply.set(
        DISTANCES,
        include.contains(DISTANCES)
            ? perQuery.apply(hit -> reply.numberNode(hit.getDistance()))
            : NullNode.instance);
  }

  private GetPlan.Builder plan(HttpCall call, Json request) {
    LimitOperator.Builder limit = LimitOperator.newBuilder();
    request.get("offset").optional().map(Json::count).ifPresent(limit::setSkip);
    request.get("limit").optional().map(Json::count).ifPresent(limit::setFetch);
    return GetPlan.newBuilder()
        .setScan(access.scan(call.byId()))
        .setFilter(WhereJson.filter(request))
        .setLimit(limit);
  }

  private void push(CollectionRef collection, List<OperationRecord.Builder> records) {
    PushLogsRequest.Builder request =
        PushLogsRequest.newBuilder()
            .setCollectionId(collection.getId())
            .setTenant(collection.getDatabase().getTenant())
            .setDatabase(collection.getDatabase().getDatabase());
    records.forEach(request::addRecords);
    log.pushLogs(request.build());
  }

  private static void fill(
      List<OperationRecord.Builder> records,
      Json column,
      BiConsumer<OperationRecord.Builder, Json> set) {
    if (!column.isPresent()) {
      return;
    }
    List<Json> cells = column.items();
    column.require(cells.size() == records.size(), "as long as 'ids'");
    for (int i = 0; i < cells.size(); i++) {
      if (cells.get(i).isPresent()) {
        set.accept(records.get(i), cells.get(i));
      }
    }
  }

  private static void putText(OperationRecord.Builder record, String key, Json text) {
    record
        .getMetadataBuilder()
        .putMetadata(key, UpdateMetadataValue.newBuilder().setStringValue(text.text()).build());
  }

  private static List<String> include(Json request, List<String> defaults) {
    if (!request.get("include").isPresent()) {
      return defaults;
    }
    List<Json> names = request.get("include").items();
    for (Json name : names) {
      name.require(
          COLUMNS.containsKey(name.text()) || name.text().equals(DISTANCES),
          "documents, embeddings, metadatas, uris or distances");
    }
    return names.stream().map(Json::text).toList();
  }

  private static ProjectionOperator projection(List<String> include) {
    return ProjectionOperator.newBuilder()
        .setDocument(include.contains("documents"))
        .setEmbedding(include.contains("embeddings"))
        .setMetadata(include.contains("metadatas") || include.contains("uris"))
        .build();
  }

  private static ObjectNode columns(
      List<String> include,
      String warning,
      Function<Function<ProjectionRecord, JsonNode>, JsonNode> column) {
    ObjectNode reply = Json.object().putPOJO("include", include);
    if (!warning.isEmpty()) {
      reply.put("warning", warning);
    }
    COLUMNS.forEach(
        (name, cell) ->
            reply.set(
                name,
                name.equals("ids") || include.contains(name)
                    ? column.apply(cell)
                    : NullNode.instance));
    return reply;
  }

  private static <T> ArrayNode array(List<T> items, Function<T, JsonNode> toJson) {
    ArrayNode array = Json.array();
    items.forEach(item -> array.add(toJson.apply(item)));
    return array;
  }
}
