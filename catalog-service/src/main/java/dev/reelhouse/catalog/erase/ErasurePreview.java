package dev.reelhouse.catalog.erase;

import dev.reelhouse.catalog.entries.DatasetReach;
import dev.reelhouse.catalog.entries.Entry;
import dev.reelhouse.catalog.entries.EntryFinder;
import dev.reelhouse.catalog.entries.Kind;
import dev.reelhouse.catalog.tables.TableErasure;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.erase.EraseRequest;
import dev.reelhouse.proto.erase.ErasureItem;
import dev.reelhouse.proto.erase.ErasureJob;
import dev.reelhouse.proto.erase.ErasurePlan;
import dev.reelhouse.proto.erase.ErasureReport;
import dev.reelhouse.proto.erase.PreviewErasureCall;
import dev.reelhouse.proto.erase.RegistryEraseServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.database.OwnDatabase;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.springframework.stereotype.Component;

/** Completes the registry's plan with names and tables, and checks that the caller may go ahead. */
@Component
final class ErasurePreview {
  /** {@code job} names no dataset outside the caller's scope. */
  record Preview(ErasureJob job, ErasureReport report) {}

  private final DatasetReach reach;
  private final EntryFinder entries;
  private final TableErasure tables;
  private final boolean ownsDatabase;
  private final RegistryEraseServiceGrpc.RegistryEraseServiceBlockingStub registry;

  ErasurePreview(
      DatasetReach reach,
      EntryFinder entries,
      TableErasure tables,
      Optional<OwnDatabase> ownDatabase,
      InternalChannels channels) {
    this.reach = reach;
    this.entries = entries;
    this.tables = tables;
    ownsDatabase = ownDatabase.isPresent();
    registry = RegistryEraseServiceGrpc.newBlockingStub(channels.registry());
  }

  Preview of(EraseRequest request) {
    long storageId = reach.named(request.getDataset()).storageId();
    ErasurePlan plan =
        registry.preview(
            PreviewErasureCall.newBuilder().setStorageId(storageId).setRequest(request).build());
    ErasureReport.Builder report = ErasureReport.newBuilder();
    for (ErasurePlan.Involvement involved : plan.getDatasetsList()) {
      reach.findInAnyScope(involved.getStorageId()).ifPresent(d -> describe(d, involved, report));
    }
    report.mergeFrom(plan.getReport());
    ErasureJob.Builder job = plan.getJob().toBuilder();
    Set<Long> labelTables = new HashSet<>();
    for (ErasureJob.Family.Builder family : job.getFamiliesBuilderList()) {
      List<Long> relatives = List.copyOf(family.getStorageIdsList());
      family.clearStorageIds();
      for (long relative : relatives) {
        Optional<Entry> dataset = reach.findInAnyScope(relative);
        if (dataset.isEmpty() || reach.reaches(dataset.get())) {
          family.addStorageIds(relative);
          Set<String> ids = Set.copyOf(family.getSegmentIdsList());
          dataset.ifPresent(found -> describeLabels(found, ids, labelTables, report));
        }
      }
    }
    describeSavedTables(Set.copyOf(report.getSegmentIdsList()), labelTables, report);
    report.addTouched(
        item(
            "database",
            "",
            "rewritten, as are packs and derived data. Unused files and caches go"));
    if (!ownsDatabase) {
      report.addRemaining(
          item(
              "database",
              "",
              "the external PostgreSQL's write-ahead log, statistics, messages and standbys"));
    }
    report
        .addRemaining(
            item("audit", "", "the audit log, which may name the segments and their files"))
        .addRemaining(
            item(
                "copies",
                "",
                "backups, exports, and what was saved to other tables or collections"));
    return new Preview(job.build(), report.build());
  }

  private void describe(
      Entry dataset, ErasurePlan.Involvement involved, ErasureReport.Builder report) {
    boolean changes = involved.getErasedLayers() + involved.getMovedLayers() > 0;
    if (!reach.reaches(dataset)) {
      // One that is listed for no other reason had the segments once, and the plan names its files.
      if (changes || !involved.getHasOwnCopy()) {
        throw new ReelhouseException(
            ErrorCode.PERMISSION_DENIED,
            "The erasure concerns a dataset that the token does not reach, so nothing was changed");
      }
      return;
    }
    if (changes) {
      int lost = involved.getErasedLayers();
      String detail =
          lost == 0
              ? "loses nothing, but shares a file with the segments"
              : "loses %d %s from its revisions%s"
                  .formatted(
                      lost,
                      lost == 1 ? "layer" : "layers",
                      reach.isFrozen(dataset) ? ". It is frozen, and gets a new digest" : "");
      report.addTouched(item("dataset", dataset.name(), detail));
    }
    if (involved.getHasOwnCopy()) {
      report.addRemaining(
          item(
              "dataset",
              dataset.name(),
              "registered the same recording on its own. Erase it there too"));
    }
  }

  private void describeLabels(
      Entry dataset, Set<String> ids, Set<Long> labelTables, ErasureReport.Builder report) {
    for (Entry table : reach.labelTablesOf(dataset)) {
      if (tables.isManaged(table)) {
        labelTables.add(table.storageId());
        if (tables.mayHold(table, ids)) {
          String detail =
              "labels of '%s': loses their rows, and its old versions".formatted(dataset.name());
          report.addTouched(item("table", table.name(), detail));
        }
      }
    }
  }

  private void describeSavedTables(
      Set<String> ids, Set<Long> except, ErasureReport.Builder report) {
    for (Entry table : entries.all(Set.of(Kind.TABLE))) {
      try {
        long rows = except.contains(table.storageId()) ? 0 : tables.countRows(table, ids);
        if (rows > 0) {
          report.addRemaining(
              item("table", table.name(), "a saved table. Rows with these ids: " + rows));
        }
      } catch (ReelhouseException e) {
        Rpcs.checkNotCancelled();
        report.addRemaining(
            item("table", table.name(), "could not be searched: " + e.getMessage()));
      }
    }
  }

  static ErasureItem item(String kind, String name, String detail) {
    return ErasureItem.newBuilder().setKind(kind).setName(name).setDetail(detail).build();
  }
}
