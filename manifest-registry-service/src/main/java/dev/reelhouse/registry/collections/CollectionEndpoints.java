package dev.reelhouse.registry.collections;

import com.google.protobuf.ByteString;
import com.google.protobuf.Empty;
import dev.reelhouse.collections.IndexSettings;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.collections.CollectionDetails;
import dev.reelhouse.proto.collections.CollectionList;
import dev.reelhouse.proto.collections.CollectionOptions;
import dev.reelhouse.proto.collections.CollectionRef;
import dev.reelhouse.proto.collections.CollectionServiceGrpc;
import dev.reelhouse.proto.collections.CreateCollectionCall;
import dev.reelhouse.proto.collections.DatabaseList;
import dev.reelhouse.proto.collections.DatabaseName;
import dev.reelhouse.proto.collections.ForkCollectionCall;
import dev.reelhouse.proto.collections.UpdateCollectionCall;
import dev.reelhouse.service.Rpcs;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.function.Function;
import org.springframework.stereotype.Component;

/** {@code CollectionService}: the names and settings of collections. */
@Component
public final class CollectionEndpoints implements BindableService {
  public static final CollectionOptions DEFAULTS =
      CollectionOptions.newBuilder()
          .setMaxNeighbors(IndexSettings.DEFAULT_NEIGHBORS)
          .setEfConstruction(IndexSettings.DEFAULT_BEAM)
          .setEfSearch(IndexSettings.DEFAULT_BEAM)
          .build();

  /** Every request on a collection reads its options, so they must stay small. */
  private static final int MAX_OPTIONS_BYTES = 1 << 20;

  private final Databases databases;
  private final CollectionStore collections;
  private final CollectionVersions versions;

  private final DatasetIndexes indexes;

  CollectionEndpoints(
      Databases databases,
      CollectionStore collections,
      CollectionVersions versions,
      DatasetIndexes indexes) {
    this.databases = databases;
    this.collections = collections;
    this.versions = versions;
    this.indexes = indexes;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(CollectionServiceGrpc.getServiceDescriptor())
        .unary(
            CollectionServiceGrpc.getCreateTenantMethod(),
            doing(name -> databases.createTenant(name.getTenant())))
        .unary(CollectionServiceGrpc.getCreateDatabaseMethod(), doing(databases::create))
        .unary(
            CollectionServiceGrpc.getFindDatabasesMethod(),
            name -> DatabaseList.newBuilder().addAllDatabases(databases.find(name)).build())
        .unary(CollectionServiceGrpc.getDeleteDatabaseMethod(), doing(databases::delete))
        .unary(CollectionServiceGrpc.getCreateCollectionMethod(), this::create)
        .unary(CollectionServiceGrpc.getFindCollectionsMethod(), this::find)
        .unary(CollectionServiceGrpc.getUpdateCollectionMethod(), doing(this::update))
        .unary(CollectionServiceGrpc.getDeleteCollectionMethod(), doing(this::delete))
        .unary(CollectionServiceGrpc.getForkCollectionMethod(), this::fork)
        .unary(CollectionServiceGrpc.getResetMethod(), doing(_ -> databases.reset()))
        .build();
  }

  private static <Q> Function<Q, Empty> doing(Consumer<Q> work) {
    return request -> {
      work.accept(request);
      return Empty.getDefaultInstance();
    };
  }

  private CollectionDetails create(CreateCollectionCall call) {
    CollectionDetails details =
        CollectionDetails.newBuilder()
            .setId(UUID.randomUUID().toString())
            .setDatabase(Databases.checkOrdinary(call.getDatabase()))
            .setName(Databases.checkName(call.getName()))
            .setOptions(checked(DEFAULTS.toBuilder().mergeFrom(call.getOptions()).build()))
            .build();
    if (call.getGetOrCreate()) {
      return collections.getOrInsert(details).details();
    }
    return collections
        .insert(details, ByteString.EMPTY)
        .orElseThrow(() -> Databases.taken("Collection", call.getName()))
        .details();
  }

  /** The gateway names the indexes on datasets, so it gets all of them to look a name up. */
  private CollectionList find(CollectionRef ref) {
    boolean one = ref.hasId() || (ref.hasName() && !ref.getDatabase().equals(Databases.RECORDINGS));
    CollectionList.Builder reply = CollectionList.newBuilder();
    for (StoredCollection found :
        one ? List.of(collections.get(ref)) : collections.list(ref.getDatabase())) {
      CollectionDetails.Builder details = reply.addCollectionsBuilder().mergeFrom(found.details());
      String warning = found.isIndex() ? indexes.warning(found) : "";
      if (!warning.isEmpty()) {
        details
            .getOptionsBuilder()
            .getMetadataBuilder()
            .putMetadata(DatasetIndexes.WARNING_KEY, RecordMessages.toMessage(warning));
      }
    }
    return reply.build();
  }

  private void update(UpdateCollectionCall call) {
    collections.update(
        collections.get(call.getCollection()).writable().id(),
        details -> {
          if (call.hasName()) {
            details.setName(Databases.checkName(call.getName()));
          }
          CollectionOptions.Builder options = details.getOptions().toBuilder();
          if (call.hasMetadata()) {
            options.setMetadata(call.getMetadata());
          }
          if (call.hasEfSearch()) {
            options.setEfSearch(call.getEfSearch());
          }
          if (call.hasSyncThreshold()) {
            options.setSyncThreshold(call.getSyncThreshold());
          }
          if (call.hasResizeFactor()) {
            options.setResizeFactor(call.getResizeFactor());
          }
          if (call.hasEmbeddingFunctionJson()) {
            options.setEmbeddingFunctionJson(call.getEmbeddingFunctionJson());
          }
          details.setOptions(checked(options.build()));
        });
  }

  private void delete(CollectionRef ref) {
    DatabaseName _ = Databases.checkOrdinary(ref.getDatabase());
    collections.delete(collections.get(ref).writable().id());
  }

  private CollectionDetails fork(ForkCollectionCall call) {
    String name = Databases.checkName(call.getName());
    UUID source = collections.get(call.getSource()).writable().id();
    return versions
        .fork(source, details -> details.setId(UUID.randomUUID().toString()).setName(name))
        .details();
  }

  private static CollectionOptions checked(CollectionOptions options) {
    if (options.getSerializedSize() > MAX_OPTIONS_BYTES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "A collection's metadata and configuration may take at most 1 MiB");
    }
    var _ = StoredCollection.settings(options);
    var _ = RecordMessages.toValues(options.getMetadata());
    return options;
  }
}
