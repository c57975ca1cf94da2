package dev.reelhouse.registry.search;

import dev.reelhouse.proto.cloud.CreateIndexResponse;
import dev.reelhouse.proto.cloud.DeleteIndexesResponse;
import dev.reelhouse.proto.cloud.ListIndexesResponse;
import dev.reelhouse.proto.cloud.ReIndexResponse;
import dev.reelhouse.proto.collections.CreateIndexTask;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.proto.registry.CreateIndexCall;
import dev.reelhouse.proto.registry.DatasetCall;
import dev.reelhouse.proto.registry.IndexCall;
import dev.reelhouse.proto.registry.ManifestRegistryServiceGrpc;
import dev.reelhouse.registry.api.RegistryEndpoints;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.service.Rpcs;
import java.util.List;
import org.springframework.stereotype.Component;

/** The calls that make, list and delete indexes. */
@Component
final class IndexEndpoints implements RegistryEndpoints {
  private final SearchIndexes indexes;
  private final IndexReports reports;

  private final IndexTasks indexTasks;
  private final Tasks tasks;

  IndexEndpoints(SearchIndexes indexes, IndexReports reports, IndexTasks indexTasks, Tasks tasks) {
    this.indexTasks = indexTasks;
    this.tasks = tasks;
    this.indexes = indexes;
    this.reports = reports;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(ManifestRegistryServiceGrpc.getCreateIndexMethod(), this::create)
        .unary(ManifestRegistryServiceGrpc.getListIndexesMethod(), this::list)
        .unary(ManifestRegistryServiceGrpc.getDeleteIndexesMethod(), this::delete)
        .unary(ManifestRegistryServiceGrpc.getReIndexMethod(), this::rebuild);
  }

  private CreateIndexResponse create(CreateIndexCall call) {
    List<String> segmentIds =
        call.getPartitionIdsList().stream().map(SegmentId::getId).distinct().toList();
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    String taskId =
        indexTasks.create(
            dataset,
            CreateIndexTask.newBuilder()
                .setConfig(call.getConfig())
                .addAllSegmentIds(segmentIds)
                .setOnDuplicate(call.getOnDuplicate())
                .build());
    tasks.await(taskId);
    StoredCollection index = indexes.get(dataset, call.getConfig().getColumn());
    return CreateIndexResponse.newBuilder()
        .setData(reports.layers(List.of(index)))
        .setIndex(IndexSpec.of(index).config())
        .setStatisticsJson(reports.statistics(index))
        .build();
  }

  private ListIndexesResponse list(DatasetCall call) {
    ListIndexesResponse.Builder reply = ListIndexesResponse.newBuilder();
    for (StoredCollection index : indexes.list(DatasetRef.of(call.getEntry()))) {
      StoredCollection own = SearchIndexes.isNewFork(index) ? indexes.follow(index) : index;
      reply.addIndexes(IndexSpec.of(own).config()).addStatisticsJson(reports.statistics(own));
    }
    return reply.build();
  }

  private DeleteIndexesResponse delete(IndexCall call) {
    DeleteIndexesResponse.Builder reply = DeleteIndexesResponse.newBuilder();
    for (StoredCollection index : indexes.list(DatasetRef.of(call.getEntry()))) {
      if (index.details().getName().equals(IndexSpec.nameOf(call.getColumn()))) {
        indexes.delete(index);
        reply.addIndexes(IndexSpec.of(index).config());
      }
    }
    return reply.build();
  }

  private ReIndexResponse rebuild(DatasetCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    String taskId = indexTasks.rebuild(dataset);
    tasks.await(taskId);
    return ReIndexResponse.newBuilder().setData(reports.layers(indexes.list(dataset))).build();
  }
}
