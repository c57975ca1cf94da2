package dev.reelhouse.gateway.chroma;

import com.google.common.collect.Lists;
import com.google.protobuf.Empty;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.proto.chroma.CollectionVersionDependency;
import dev.reelhouse.proto.chroma.ListCollectionVersionsRequest;
import dev.reelhouse.proto.chroma.SysDBGrpc;
import dev.reelhouse.proto.chroma.SysDBGrpc.SysDBBlockingStub;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.proto.collections.CollectionServiceGrpc;
import dev.reelhouse.proto.collections.CollectionServiceGrpc.CollectionServiceBlockingStub;
import dev.reelhouse.proto.collections.CreateCollectionCall;
import dev.reelhouse.proto.collections.DatabaseDetails;
import dev.reelhouse.proto.collections.DatabaseName;
import dev.reelhouse.proto.collections.ForkCollectionCall;
import dev.reelhouse.proto.collections.UpdateCollectionCall;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Scope;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** The HTTP calls on tenants, databases and collections as wholes. */
@Component
final class CollectionHandlers {
  private static final Duration HEALTH_TIMEOUT = Duration.ofSeconds(5);
  private static final DatabaseName BUILT_IN_DATABASE =
      DatabaseName.newBuilder().setTenant("default_tenant").setDatabase("recordings").build();

  private final CollectionServiceBlockingStub registry;
  private final SysDBBlockingStub versions;
  private final CollectionAccess access;

  private final ChromaSettings settings;

  CollectionHandlers(InternalChannels channels, CollectionAccess access, ChromaSettings settings) {
    this.settings = settings;
    this.registry = CollectionServiceGrpc.newBlockingStub(channels.registry());
    this.versions = SysDBGrpc.newBlockingStub(channels.registry());
    this.access = access;
  }

  /** Fails, with status 503, unless the registry answers from its database. */
  Object health() {
    try {
      registry.withDeadlineAfter(HEALTH_TIMEOUT).findDatabases(BUILT_IN_DATABASE);
    } catch (StatusRuntimeException e) {
      throw Status.UNAVAILABLE
          .withDescription("Collections cannot be reached")
          .withCause(e)
          .asRuntimeException();
    }
    return Map.of("is_executor_ready", true, "is_log_client_ready", true);
  }

  Object reset() {
    if (!settings.allowReset()) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED, "Reset is off; reelhouse.chroma.allow-reset turns it on");
    }
    registry.reset(Empty.getDefaultInstance());
    return true;
  }

  Object createTenant(HttpCall call) {
    String name = call.body().get("name").text();
    AuditLog.note("name", name);
    registry.createTenant(DatabaseName.newBuilder().setTenant(name).build());
    return Map.of();
  }

  Object getTenant(HttpCall call) {
    registry.findDatabases(call.database());
    return Map.of("name", call.path("tenant"));
  }

  Object createDatabase(HttpCall call) {
    String name = call.body().get("name").text();
    AuditLog.note("name", name);
    registry.createDatabase(call.database().toBuilder().setDatabase(name).build());
    return Map.of();
  }

  Object listDatabases(HttpCall call) {
    return call.page(registry.findDatabases(call.database()).getDatabasesList())
        .map(CollectionHandlers::toJson)
        .toList();
  }

  Object getDatabase(HttpCall call) {
    return toJson(registry.findDatabases(call.database()).getDatabases(0));
  }

  Object deleteDatabase(HttpCall call) {
    registry.deleteDatabase(call.database());
    return Map.of();
  }

  Object create(HttpCall call) {
    Json request = call.body();
    return CollectionJson.toJson(
        registry.createCollection(
            CreateCollectionCall.newBuilder()
                .setDatabase(call.database())
                .setName(covered(request.get("name").text()))
                .setOptions(CollectionJson.options(request))
                .setGetOrCreate(request.get("get_or_create").flag())
                .build()));
  }

  Object list(HttpCall call) {
    return call.page(access.list(call.database())).map(CollectionJson::toJson).toList();
  }

  Object count(HttpCall call) {
    return access.list(call.database()).size();
  }

  Object getByName(HttpCall call) {
    return CollectionJson.toJson(access.find(call.byName()));
  }

  Object getById(HttpCall call) {
    return CollectionJson.toJson(access.find(call.byId()));
  }

  Object update(HttpCall call) {
    UpdateCollectionCall.Builder update = CollectionJson.update(call.body());
    if (update.hasName()) {
      update.setName(covered(update.getName()));
    }
    registry.updateCollection(update.setCollection(access.checked(call.byId())).build());
    return Map.of();
  }

  Object delete(HttpCall call) {
    registry.deleteCollection(access.checked(call.byName()));
    return Map.of();
  }

  Object fork(HttpCall call) {
    return CollectionJson.toJson(
        registry.forkCollection(
            ForkCollectionCall.newBuilder()
                .setSource(access.checked(call.byId()))
                .setName(covered(call.body().get("new_name").text()))
                .build()));
  }

  Object countForks(HttpCall call) {
    var request =
        ListCollectionVersionsRequest.newBuilder()
            .setCollectionId(access.find(call.byId()).getId())
            .setMaxCount(0)
            .build();
    Stream<String> forks =
        versions.listCollectionVersions(request).getLineage().getDependenciesList().stream()
            .map(CollectionVersionDependency::getTargetCollectionId);
    if (Scope.current().isLimited()) {
      List<CollectionDetails> visible = access.list(call.database());
      forks =
          forks.filter(Set.copyOf(Lists.transform(visible, CollectionDetails::getId))::contains);
    }
    return Map.of("count", forks.count());
  }

  Object indexingStatus(HttpCall call) {
    CollectionDetails collection = access.find(call.byId());
    long indexed = Math.max(0, collection.getLogPosition() - collection.getAwaitingGraph());
    long total = collection.getLogEnd();
    return Json.object()
        .put("num_indexed_ops", indexed)
        .put("num_unindexed_ops", total - indexed)
        .put("total_ops", total)
        .put("op_indexing_progress", total == 0 ? 1 : (double) indexed / total);
  }

  /** A name that the caller gives to a collection. */
  private static String covered(String name) {
    AuditLog.note("name", name);
    Scope.current().checkCovers(name);
    return name;
  }

  private static Object toJson(DatabaseDetails database) {
    return Json.object()
        .put("id", database.getId())
        .put("name", database.getName().getDatabase())
        .put("tenant", database.getName().getTenant());
  }
}
