package dev.reelhouse.gateway.versions;

import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Authenticator;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.registry.WatchCall;
import dev.reelhouse.proto.registry.WatchServiceGrpc;
import dev.reelhouse.proto.versions.VersionServiceGrpc;
import dev.reelhouse.proto.versions.WatchList;
import dev.reelhouse.proto.versions.WatchRequest;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import org.springframework.stereotype.Component;

/** The calls about watched prefixes. */
@Component
final class WatchRpcs implements VersionEndpoints {
  private final Entries entries;
  private final Authenticator authenticator;
  private final WatchServiceGrpc.WatchServiceBlockingStub registry;

  WatchRpcs(Entries entries, Authenticator authenticator, InternalChannels channels) {
    this.entries = entries;
    this.authenticator = authenticator;
    this.registry = WatchServiceGrpc.newBlockingStub(channels.registry());
  }

  @Override
  public void bind(Rpcs rpcs) {
    rpcs.unary(VersionServiceGrpc.getAddWatchMethod(), this::add)
        .unary(VersionServiceGrpc.getRemoveWatchMethod(), request -> registry.remove(call(request)))
        .unary(
            VersionServiceGrpc.getConfirmPruneMethod(),
            request -> registry.confirmPrune(call(request)))
        .unary(
            VersionServiceGrpc.getListWatchesMethod(),
            request ->
                registry.list(
                    call(WatchRequest.newBuilder().setDataset(request.getDataset()).build())));
  }

  private WatchList add(WatchRequest request) {
    WatchCall.Builder call = call(request).toBuilder();
    TokenInfo token = authenticator.tokenOf(Rpcs.headers());
    // A provider's tokens last minutes, so a watch that one adds belongs to its user alone.
    if (token != null && !token.getKeyId().isEmpty()) {
      call.setExpiresAtSeconds(token.getExpiresAt().getSeconds())
          .setKeyId(token.getKeyId())
          .setTokenId(token.getId());
    }
    return registry.add(call.build());
  }

  private WatchCall call(WatchRequest request) {
    AuditLog.note("url", request.getPrefix());
    return WatchCall.newBuilder()
        .setEntry(entries.resolveDataset(VersionProtocol.named(request.getDataset())).getHandle())
        .setRequest(request)
        .build();
  }
}
