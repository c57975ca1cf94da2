package dev.reelhouse.gateway.versions;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.catalog.CatalogServiceGrpc;
import dev.reelhouse.proto.catalog.ResolvedEntry;
import dev.reelhouse.proto.catalog.VerifyTablesCall;
import dev.reelhouse.proto.registry.UpkeepServiceGrpc;
import dev.reelhouse.proto.registry.VerifiedPart;
import dev.reelhouse.proto.registry.VerifyCall;
import dev.reelhouse.proto.versions.VerificationReport;
import dev.reelhouse.proto.versions.VerifyStorageRequest;
import dev.reelhouse.proto.versions.VersionServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import org.springframework.stereotype.Component;

/** Puts together what the registry and the catalog find when they check their storage. */
@Component
final class Verification implements VersionEndpoints {
  private static final int MAX_LISTED = 1000;

  private final Entries entries;
  private final UpkeepServiceGrpc.UpkeepServiceBlockingStub registry;
  private final CatalogServiceGrpc.CatalogServiceBlockingStub catalog;

  Verification(Entries entries, InternalChannels channels) {
    this.entries = entries;
    this.registry = UpkeepServiceGrpc.newBlockingStub(channels.registry());
    this.catalog = CatalogServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(VersionServiceGrpc.getVerifyStorageMethod(), this::verify);
  }

  private VerificationReport verify(VerifyStorageRequest request) {
    VerificationReport.Builder total = VerificationReport.newBuilder();
    if (request.getEntry().isEmpty()) {
      addDatasets(total, VerifyCall.newBuilder().setFull(request.getFull()).build());
      add(total, "", catalog.verifyTables(VerifyTablesCall.getDefaultInstance()));
      return total.build();
    }
    ResolvedEntry entry = entries.resolve(VersionProtocol.named(request.getEntry()));
    if (entry.hasHandle()) {
      addDatasets(
          total,
          VerifyCall.newBuilder().setEntry(entry.getHandle()).setFull(request.getFull()).build());
    } else {
      add(
          total,
          "",
          catalog.verifyTables(
              VerifyTablesCall.newBuilder().setTableId(entry.getDetails().getId()).build()));
    }
    return total.build();
  }

  private void addDatasets(VerificationReport.Builder total, VerifyCall call) {
    registry.verify(call).forEachRemaining(part -> add(total, part));
  }

  private void add(VerificationReport.Builder total, VerifiedPart part) {
    long storageId = part.getStorageId();
    if (storageId == 0) {
      add(total, "", part.getReport());
    } else if (entries.findName(storageId).orElse(null) instanceof String name) {
      add(total, "Dataset '" + name + "': ", part.getReport());
    } else {
      String note =
          "The dataset with storage id %s has no entry. It may be on its way in or out"
              .formatted(RandomIds.toHex(storageId));
      add(total, "", VerificationReport.newBuilder().addNotes(note).build());
    }
  }

  private static void add(VerificationReport.Builder total, String label, VerificationReport part) {
    total
        .setDatasets(total.getDatasets() + part.getDatasets())
        .setLayers(total.getLayers() + part.getLayers())
        .setManagedFiles(total.getManagedFiles() + part.getManagedFiles())
        .setTables(total.getTables() + part.getTables())
        .setProblemCount(total.getProblemCount() + part.getProblemCount())
        .addAllProblems(
            part.getProblemsList().stream()
                .limit(MAX_LISTED - total.getProblemsCount())
                .map(label::concat)
                .toList())
        .addAllNotes(
            part.getNotesList().stream().limit(MAX_LISTED - total.getNotesCount()).toList());
  }
}
