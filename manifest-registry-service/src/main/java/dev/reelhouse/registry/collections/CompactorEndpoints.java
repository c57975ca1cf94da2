package dev.reelhouse.registry.collections;

import dev.reelhouse.proto.chroma.CollectionIds;
import dev.reelhouse.proto.chroma.CompactResponse;
import dev.reelhouse.proto.chroma.CompactorGrpc;
import dev.reelhouse.proto.chroma.DeleteCollectionVersionResponse;
import dev.reelhouse.proto.chroma.MarkVersionForDeletionResponse;
import dev.reelhouse.proto.chroma.RebuildResponse;
import dev.reelhouse.proto.chroma.SysDBGrpc;
import dev.reelhouse.proto.chroma.VersionListForCollection;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** {@code Compactor}, and the part of {@code SysDB} that is about versions. */
@Configuration(proxyBeanMethods = false)
class CompactorEndpoints {
  @Bean
  BindableService compactorService(CollectionStore collections, CollectionTasks tasks) {
    Function<CollectionIds, List<StoredCollection>> find =
        ids ->
            ids.getIdsList().stream()
                .map(id -> collections.get(CollectionStore.parseId(id)).writable())
                .toList();
    return new Rpcs(CompactorGrpc.getServiceDescriptor())
            .unary(
                CompactorGrpc.getCompactMethod(),
                request -> {
                  find.apply(request.getIds()).forEach(tasks::compact);
                  return CompactResponse.getDefaultInstance();
                })
            .unary(
                CompactorGrpc.getRebuildMethod(),
                request -> {
                  find.apply(request.getIds()).forEach(tasks::rebuild);
                  return RebuildResponse.getDefaultInstance();
                })
        ::build;
  }

  @Bean
  BindableService versionService(VersionHistory history) {
    return new Rpcs(SysDBGrpc.getServiceDescriptor())
            .unary(SysDBGrpc.getListCollectionVersionsMethod(), history::list)
            .unary(
                SysDBGrpc.getMarkVersionForDeletionMethod(),
                request ->
                    MarkVersionForDeletionResponse.newBuilder()
                        .putAllCollectionIdToSuccess(
                            outcomes(request.getVersionsList(), history::mark))
                        .build())
            .unary(
                SysDBGrpc.getDeleteCollectionVersionMethod(),
                request ->
                    DeleteCollectionVersionResponse.newBuilder()
                        .putAllCollectionIdToSuccess(
                            outcomes(request.getVersionsList(), history::delete))
                        .build())
        ::build;
  }

  private static Map<String, Boolean> outcomes(
      List<VersionListForCollection> lists, Predicate<VersionListForCollection> change) {
    return lists.stream()
        .collect(
            Collectors.toMap(
                VersionListForCollection::getCollectionId, change::test, Boolean::logicalAnd));
  }
}
