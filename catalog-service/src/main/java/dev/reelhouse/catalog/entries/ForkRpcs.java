package dev.reelhouse.catalog.entries;

import dev.reelhouse.catalog.CatalogEndpoints;
import dev.reelhouse.common.Nanos;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.ForkCall;
import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.versions.ForkDatasetRequest;
import dev.reelhouse.proto.versions.ForkSummary;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import java.time.Clock;
import java.util.List;
import org.springframework.stereotype.Component;

/** Makes forks. The registry fills a fork first, and only then does it get its entry. */
@Component
final class ForkRpcs implements CatalogEndpoints {
  private final EntryFinder entries;
  private final Catalog catalog;
  private final DropTask drops;
  private final ForkedLabels labels;
  private final HistoryServiceGrpc.HistoryServiceBlockingStub registry;
  private final Clock clock;

  ForkRpcs(
      EntryFinder entries,
      Catalog catalog,
      DropTask drops,
      InternalChannels channels,
      ForkedLabels labels,
      Clock clock) {
    this.labels = labels;
    this.entries = entries;
    this.catalog = catalog;
    this.drops = drops;
    this.registry = HistoryServiceGrpc.newBlockingStub(channels.registry());
    this.clock = clock;
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(CatalogServiceGrpc.getForkDatasetMethod(), this::fork);
  }

  private ForkSummary fork(ForkDatasetRequest request) {
    Entry source =
        entries.dataset(EntryRef.newBuilder().setName(request.getSource().getDataset()).build());
    if (source.kind() != Kind.DATASET) {
      throw ReelhouseException.invalid(
          "'" + source.name() + "' is a hidden dataset. Fork the entry that it belongs to");
    }
    catalog.checkNameIsFree(EntryNames.checkNew(request.getName()));
    long now = Nanos.of(clock.instant());
    Entry fork = source.newFork(request.getName(), now);
    Entry blueprints = fork.newHidden(Kind.BLUEPRINT_DATASET, now);
    Entry assets = fork.newHidden(Kind.ASSET_DATASET, now);
    fork.linkBlueprints(blueprints);
    fork.linkAssets(assets);
    ForkCall.Builder call =
        ForkCall.newBuilder().setRequest(request).setDataset(pair(source, fork));
    for (Entry hidden : List.of(blueprints, assets)) {
      // A dataset that is its own source has no rows, so it starts empty.
      Entry linked = source.link(hidden.kind()).flatMap(entries::find).orElse(hidden);
      call.addHidden(pair(linked, hidden));
      if (linked.equals(hidden) && hidden.kind() == Kind.BLUEPRINT_DATASET) {
        fork.setDefaultBlueprints(null, null);
      }
    }
    List<Entry> created = List.of(fork, blueprints, assets);
    if (request.getFrozen()) {
      created.forEach(Entry::freeze);
    }
    List<DatasetHandle> handles = created.stream().map(Entry::handle).toList();
    drops.hold(handles);
    try {
      ForkSummary summary = registry.fork(call.build());
      labels.copyThen(
          source,
          fork,
          () -> catalog.create(fork, List.of(blueprints, assets), () -> drops.cancel(handles)));
      return summary;
    } catch (RuntimeException e) {
      drops.release(handles);
      throw e;
    }
  }

  private static ForkCall.Pair pair(Entry source, Entry target) {
    return ForkCall.Pair.newBuilder().setSource(source.handle()).setTarget(target.handle()).build();
  }
}
