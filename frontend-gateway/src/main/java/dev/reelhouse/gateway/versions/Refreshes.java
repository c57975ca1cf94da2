package dev.reelhouse.gateway.versions;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.cloud.DatasetDetails;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.HistoryCall;
import dev.reelhouse.proto.registry.HistoryServiceGrpc;
import dev.reelhouse.proto.registry.RefreshCall;
import dev.reelhouse.proto.versions.GetHistoryRequest;
import dev.reelhouse.proto.versions.RefreshDatasetRequest;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.service.InternalChannels;
import java.util.List;
import java.util.stream.Stream;
import org.springframework.stereotype.Component;

/** Follows moved files, and copies them. A frozen fork's assets and blueprints go with it. */
@Component
final class Refreshes {
  private static final int MAX_PROBLEMS = 1000;

  private final Entries entries;
  private final HistoryServiceGrpc.HistoryServiceBlockingStub registry;

  Refreshes(Entries entries, InternalChannels channels) {
    this.entries = entries;
    this.registry = HistoryServiceGrpc.newBlockingStub(channels.registry());
  }

  RefreshReport refresh(RefreshDatasetRequest request) {
    ResolvedEntry dataset = entries.resolveDataset(VersionProtocol.named(request.getDataset()));
    boolean frozen = isFrozen(dataset.getHandle());
    if (request.getCopy() && !frozen) {
      throw ReelhouseException.invalid("Only a frozen fork can copy its recordings");
    }
    RefreshReport.Builder total = RefreshReport.newBuilder();
    RefreshCall.Builder call =
        RefreshCall.newBuilder().setRequest(request).setMayMatchNothing(true);
    for (DatasetHandle attached : frozen ? attachedTo(dataset) : List.<DatasetHandle>of()) {
      add(total, registry.refresh(call.setEntry(attached).build()));
    }
    call.setMayMatchNothing(total.getRefreshed() + total.getUnchanged() + total.getRefused() > 0);
    add(total, registry.refresh(call.setEntry(dataset.getHandle()).build()));
    if (request.getCopy()) {
      RefreshReport copied = copy(dataset);
      // A file that the refresh refused fails again in the copy, which has the last word.
      total.clearRefused().clearProblems();
      add(total, copied);
    }
    return total.build();
  }

  /** Copies the files of a frozen fork into managed storage. */
  RefreshReport copy(ResolvedEntry fork) {
    RefreshReport.Builder total = RefreshReport.newBuilder();
    RefreshCall.Builder call = RefreshCall.newBuilder().setCopy(true);
    attachedTo(fork)
        .forEach(attached -> add(total, registry.refresh(call.setEntry(attached).build())));
    add(total, registry.refresh(call.setEntry(fork.getHandle()).build()));
    return total.build();
  }

  private boolean isFrozen(DatasetHandle dataset) {
    var call =
        HistoryCall.newBuilder()
            .setEntry(dataset)
            .setRequest(GetHistoryRequest.newBuilder().setLimit(1));
    return registry.getHistory(call.build()).getHistory().getFrozen();
  }

  private List<DatasetHandle> attachedTo(ResolvedEntry fork) {
    DatasetDetails details = fork.getDatasetDetails();
    return Stream.of(details.getAssetDataset(), details.getBlueprintDataset())
        .filter(link -> link.hasId())
        .map(link -> entries.resolveDataset(EntryRef.newBuilder().setId(link).build()).getHandle())
        .toList();
  }

  /** The revision is that of the last part. */
  private static void add(RefreshReport.Builder total, RefreshReport part) {
    total
        .setRevision(part.getRevision())
        .setRefreshed(total.getRefreshed() + part.getRefreshed())
        .setUnchanged(total.getUnchanged() + part.getUnchanged())
        .setRefused(total.getRefused() + part.getRefused())
        .setCopied(total.getCopied() + part.getCopied())
        .addAllProblems(
            part.getProblemsList().stream()
                .limit(MAX_PROBLEMS - total.getProblemsCount())
                .toList());
  }
}
