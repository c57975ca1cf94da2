package dev.reelhouse.registry.watches;

import com.google.protobuf.Empty;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.registry.WatchCall;
import dev.reelhouse.proto.registry.WatchServiceGrpc;
import dev.reelhouse.proto.versions.WatchList;
import dev.reelhouse.proto.versions.WatchRequest;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Names;
import dev.reelhouse.registry.registration.Sources;
import dev.reelhouse.registry.sources.TopicSelection;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.CallerRoots;
import dev.reelhouse.service.Handles;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.Scope;
import dev.reelhouse.storage.Location;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import java.time.Instant;
import org.springframework.stereotype.Component;

/** The calls that add, remove and list watches, and that pause them. */
@Component
final class WatchEndpoints implements BindableService {
  private static final int MAX_WATCHES = 100;
  private static final int MAX_PREFIX_CHARS = 2000;

  private final WatchRows rows;
  private final WatchTask task;
  private final Sources sources;
  private final CallerRoots roots;

  WatchEndpoints(WatchRows rows, WatchTask task, Sources sources, CallerRoots roots) {
    this.task = task;
    this.rows = rows;
    this.sources = sources;
    this.roots = roots;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(WatchServiceGrpc.getServiceDescriptor())
        .unary(WatchServiceGrpc.getAddMethod(), this::add)
        .unary(WatchServiceGrpc.getRemoveMethod(), this::remove)
        .unary(WatchServiceGrpc.getConfirmPruneMethod(), this::confirmPrune)
        .unary(
            WatchServiceGrpc.getListMethod(), call -> visible(Handles.storageId(call.getEntry())))
        .unary(WatchServiceGrpc.getListTokensMethod(), _ -> rows.tokens())
        .unary(
            WatchServiceGrpc.getSetRefusalMethod(),
            token -> {
              rows.setRefusal(token);
              return Empty.getDefaultInstance();
            })
        .build();
  }

  private WatchList add(WatchCall call) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    WatchRequest request = call.getRequest();
    String prefix = prefix(request);
    String layer =
        Names.check("layer name", request.getLayer().isEmpty() ? Layer.BASE : request.getLayer());
    var _ = new TopicSelection(request.getTopics());
    // A prefix that is mistyped or not allowed fails now, while someone is there to see it.
    sources.listRecordings(dataset, roots.current().check(Location.parse(prefix)));
    if (rows.list(dataset.storageId()).getWatchesList().stream()
            .filter(watch -> !watch.getPrefix().equals(prefix))
            .count()
        >= MAX_WATCHES) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED, "A dataset has at most " + MAX_WATCHES + " watches");
    }
    rows.put(
        new Watch(
            RandomIds.next(),
            dataset,
            prefix,
            layer,
            request.getPrune(),
            request.getTopics(),
            Caller.current()),
        call.hasExpiresAtSeconds() ? Instant.ofEpochSecond(call.getExpiresAtSeconds()) : null,
        call.getKeyId(),
        call.getTokenId(),
        id -> task.pollNow(dataset.storageId(), id, prefix));
    return visible(dataset.storageId());
  }

  private WatchList visible(long storageId) {
    return WatchList.newBuilder()
        .addAllWatches(
            rows.list(storageId).getWatchesList().stream()
                .filter(watch -> isInReach(watch.getPrefix()))
                .toList())
        .build();
  }

  /** A limited token learns of no watch on a prefix that it could not have watched itself. */
  private boolean isInReach(String prefix) {
    return !Scope.current().isLimited() || roots.current().allows(Location.parse(prefix));
  }

  private WatchList remove(WatchCall call) {
    long storageId = Handles.storageId(call.getEntry());
    String prefix = prefix(call.getRequest());
    if (!isInReach(prefix) || !rows.remove(storageId, prefix)) {
      throw noWatch(prefix);
    }
    return visible(storageId);
  }

  private WatchList confirmPrune(WatchCall call) {
    long storageId = Handles.storageId(call.getEntry());
    String prefix = prefix(call.getRequest());
    if (!isInReach(prefix)) {
      throw noWatch(prefix);
    }
    long id = rows.confirmPrune(storageId, prefix).orElseThrow(() -> noWatch(prefix));
    task.pollNow(storageId, id, prefix);
    return visible(storageId);
  }

  private static ReelhouseException noWatch(String prefix) {
    return ReelhouseException.notFound("The dataset has no watch on " + prefix);
  }

  private static String prefix(WatchRequest request) {
    String prefix = Location.parse(request.getPrefix()).toFolderUrl();
    if (prefix.length() > MAX_PREFIX_CHARS) {
      throw ReelhouseException.invalid(
          "A watched prefix has at most " + MAX_PREFIX_CHARS + " characters");
    }
    return prefix;
  }
}
