package dev.reelhouse.registry.collections;

import com.google.common.math.LongMath;
import dev.reelhouse.collections.Metric;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.chroma.CollectionInfo;
import dev.reelhouse.proto.chroma.ForkLogsRequest;
import dev.reelhouse.proto.chroma.ForkLogsResponse;
import dev.reelhouse.proto.chroma.GetAllCollectionInfoToCompactRequest;
import dev.reelhouse.proto.chroma.GetAllCollectionInfoToCompactResponse;
import dev.reelhouse.proto.chroma.InspectDirtyLogResponse;
import dev.reelhouse.proto.chroma.LogServiceGrpc;
import dev.reelhouse.proto.chroma.OperationRecord;
import dev.reelhouse.proto.chroma.PullLogsRequest;
import dev.reelhouse.proto.chroma.PullLogsResponse;
import dev.reelhouse.proto.chroma.PurgeDirtyForCollectionRequest;
import dev.reelhouse.proto.chroma.PurgeDirtyForCollectionResponse;
import dev.reelhouse.proto.chroma.PushLogsRequest;
import dev.reelhouse.proto.chroma.PushLogsResponse;
import dev.reelhouse.proto.chroma.ScoutLogsRequest;
import dev.reelhouse.proto.chroma.ScoutLogsResponse;
import dev.reelhouse.proto.chroma.UpdateCollectionLogOffsetRequest;
import dev.reelhouse.proto.chroma.UpdateCollectionLogOffsetResponse;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.dao.DataAccessException;
import org.springframework.stereotype.Component;

/** {@code LogService}: every write, and the state of the logs. */
@Component
final class LogEndpoints implements BindableService {
  private static final Logger LOG = LoggerFactory.getLogger(LogEndpoints.class);

  private final CollectionStore collections;
  private final WriteLog log;
  private final CollectionVersions versions;
  private final LogCompactor compactor;
  private final CollectionTasks tasks;

  LogEndpoints(
      CollectionStore collections,
      WriteLog log,
      CollectionVersions versions,
      LogCompactor compactor,
      CollectionTasks tasks) {
    this.tasks = tasks;
    this.collections = collections;
    this.log = log;
    this.versions = versions;
    this.compactor = compactor;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(LogServiceGrpc.getServiceDescriptor())
        .unary(LogServiceGrpc.getPushLogsMethod(), this::push)
        .unary(LogServiceGrpc.getScoutLogsMethod(), this::scout)
        .unary(LogServiceGrpc.getPullLogsMethod(), this::pull)
        .unary(LogServiceGrpc.getForkLogsMethod(), this::fork)
        .unary(LogServiceGrpc.getGetAllCollectionInfoToCompactMethod(), this::toCompact)
        .unary(LogServiceGrpc.getUpdateCollectionLogOffsetMethod(), this::updateOffset)
        .unary(LogServiceGrpc.getPurgeDirtyForCollectionMethod(), this::purge)
        .unary(LogServiceGrpc.getInspectDirtyLogMethod(), _ -> inspect())
        .build();
  }

  private PushLogsResponse push(PushLogsRequest request) {
    StoredCollection collection =
        collections
            .get(request.getCollectionId(), request.getTenant(), request.getDatabase())
            .writable();
    Metric metric = collection.settings().metric();
    request.getRecordsList().forEach(record -> RecordMessages.check(record, metric));
    compactor.makeRoom(collection);
    StoredCollection written = log.append(collection.id(), request.getRecordsList());
    try {
      tasks.afterWrite(written, request.getRecordsCount());
    } catch (DataAccessException e) {
      // The write is durable, so it must not be reported as failed. Upkeep submits the task later.
      LOG.warn("Cannot submit the compaction of {}: {}", written.label(), e.getMessage());
    }
    return PushLogsResponse.newBuilder().setRecordCount(request.getRecordsCount()).build();
  }

  private ScoutLogsResponse scout(ScoutLogsRequest request) {
    long last =
        collections
            .find(CollectionStore.parseId(request.getCollectionId()))
            .map(collection -> collection.details().getLogEnd())
            .orElse(0L);
    return ScoutLogsResponse.newBuilder().setFirstUninsertedRecordOffset(last + 1).build();
  }

  private PullLogsResponse pull(PullLogsRequest request) {
    if (request.getStartFromOffset() < 0 || request.getBatchSize() < 0) {
      throw ReelhouseException.invalid("start_from_offset and batch_size must not be negative");
    }
    long after = request.getStartFromOffset() - 1;
    long last = LongMath.saturatedAdd(after, request.getBatchSize());
    PullLogsResponse.Builder reply = PullLogsResponse.newBuilder();
    UUID id = CollectionStore.parseId(request.getCollectionId());
    for (WriteLog.Entry entry : log.read(id, after, last)) {
      long offset = entry.firstOffset();
      for (OperationRecord record : entry.records()) {
        if (offset > after && offset <= last) {
          reply.addRecordsBuilder().setLogOffset(offset).setRecord(record);
        }
        offset++;
      }
    }
    return reply.build();
  }

  private ForkLogsResponse fork(ForkLogsRequest request) {
    UUID source =
        collections.get(CollectionStore.parseId(request.getSourceCollectionId())).writable().id();
    UUID target = CollectionStore.parseId(request.getTargetCollectionId());
    StoredCollection fork =
        versions.fork(
            source, details -> details.setId(target.toString()).setName("fork-" + target));
    return ForkLogsResponse.newBuilder()
        .setCompactionOffset(fork.logPosition())
        .setEnumerationOffset(fork.details().getLogEnd())
        .build();
  }

  private GetAllCollectionInfoToCompactResponse toCompact(
      GetAllCollectionInfoToCompactRequest request) {
    return GetAllCollectionInfoToCompactResponse.newBuilder()
        .addAllAllCollectionInfo(
            log.backlogs().stream()
                .filter(
                    backlog ->
                        Long.compareUnsigned(backlog.records(), request.getMinCompactionSize())
                            >= 0)
                .map(WriteLog.Backlog::first)
                .toList())
        .build();
  }

  private UpdateCollectionLogOffsetResponse updateOffset(UpdateCollectionLogOffsetRequest request) {
    log.mark(CollectionStore.parseId(request.getCollectionId()), request.getLogOffset());
    return UpdateCollectionLogOffsetResponse.getDefaultInstance();
  }

  private PurgeDirtyForCollectionResponse purge(PurgeDirtyForCollectionRequest request) {
    log.mark(CollectionStore.parseId(request.getCollectionId()), Long.MAX_VALUE);
    return PurgeDirtyForCollectionResponse.getDefaultInstance();
  }

  private InspectDirtyLogResponse inspect() {
    InspectDirtyLogResponse.Builder reply = InspectDirtyLogResponse.newBuilder();
    for (WriteLog.Backlog backlog : log.backlogs()) {
      CollectionInfo first = backlog.first();
      reply.addMarkers(
          "collection %s: %d records from offset %d"
              .formatted(first.getCollectionId(), backlog.records(), first.getFirstLogOffset()));
    }
    return reply.build();
  }
}
