package dev.reelhouse.gateway.versions;

import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.catalog.EntryRef;
import dev.reelhouse.proto.versions.VersionServiceGrpc;
import dev.reelhouse.service.Rpcs;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Puts {@code VersionService} together, and says who may call what. */
@Component
final class VersionProtocol implements PublicProtocol {
  private final List<VersionEndpoints> parts;

  VersionProtocol(List<VersionEndpoints> parts) {
    this.parts = parts;
  }

  /** The entry that a request names, which goes into the audit log if the request writes. */
  static EntryRef named(String name) {
    AuditLog.note("entry", name);
    return EntryRef.newBuilder().setName(name).build();
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.grpc(Rpcs.bind(VersionServiceGrpc.getServiceDescriptor(), parts), VersionProtocol::rule);
  }

  private static @Nullable Rule rule(String method) {
    return switch (method) {
      case "GetHistory", "DiffRevisions", "ListWatches" -> Rule.READ;
      case "RegisterFiles",
          "RestoreRevision",
          "ForkDataset",
          "RefreshDataset",
          "AddWatch",
          "RemoveWatch",
          "ConfirmPrune",
          "MaintainEntry" ->
          Rule.WRITE;
      case "VerifyStorage" -> Rule.READ_ALL;
      case "MaintainAll" -> Rule.WRITE_ALL;
      default -> null;
    };
  }
}
