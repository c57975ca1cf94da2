package dev.reelhouse.gateway.versions;

import com.google.protobuf.Empty;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.Authenticator;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.access.ListTokensRequest;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.access.TokenList;
import dev.reelhouse.proto.catalog.CatalogAccessServiceGrpc;
import dev.reelhouse.proto.registry.WatchServiceGrpc;
import dev.reelhouse.proto.registry.WatchToken;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Scope;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.scheduling.annotation.Scheduled;
import org.springframework.stereotype.Component;

/**
 * Pauses the watches whose tokens could no longer add them, and resumes those whose tokens could
 * again. The registry sees to expiry itself, but knows neither the keys nor the names of datasets.
 */
@Component
final class WatchTokens {
  private static final Logger LOG = LoggerFactory.getLogger(WatchTokens.class);

  private final Entries entries;
  private final Authenticator authenticator;
  private final CatalogAccessServiceGrpc.CatalogAccessServiceBlockingStub catalog;
  private final WatchServiceGrpc.WatchServiceBlockingStub registry;

  WatchTokens(Entries entries, Authenticator authenticator, InternalChannels channels) {
    this.entries = entries;
    this.authenticator = authenticator;
    this.catalog = CatalogAccessServiceGrpc.newBlockingStub(channels.catalog());
    this.registry = WatchServiceGrpc.newBlockingStub(channels.registry());
  }

  @Scheduled(initialDelayString = "2s", fixedDelayString = "2s")
  void check() {
    if (authenticator.requiresTokens()) {
      attempt(this::checkAll);
    }
  }

  private void checkAll() {
    List<WatchToken> tokens = registry().listTokens(Empty.getDefaultInstance()).getTokensList();
    if (!tokens.isEmpty()) {
      TokenList revoked =
          catalog
              .withDeadlineAfter(Duration.ofSeconds(10))
              .listTokens(ListTokensRequest.newBuilder().setRevokedOnly(true).build());
      tokens.forEach(token -> attempt(() -> check(token, revoked)));
    }
  }

  private void check(WatchToken token, TokenList revoked) {
    String refusal = findRefusal(token, revoked);
    if (!refusal.equals(token.getRefusal())) {
      registry().setRefusal(token.toBuilder().setRefusal(refusal).build());
    }
  }

  private String findRefusal(WatchToken token, TokenList revoked) {
    if (revoked.getRevokedUsersList().contains(token.getUser())) {
      return "belongs to a user who has been revoked";
    }
    if (revoked.getTokensList().stream().anyMatch(other -> isSame(token, other))) {
      return "has been revoked";
    }
    if (authenticator.isRetired(token.getKeyId())) {
      return "was signed with a key that is retired";
    }
    Scope scope = Scope.decode(token.getScope());
    return scope.isLimited() && !scope.covers(entries.ownerName(token.getStorageId()))
        ? "does not reach the dataset under its new name"
        : "";
  }

  /** Version 0.1.0 stored no token's id with a watch, only its user and its expiry. */
  private static boolean isSame(WatchToken token, TokenInfo other) {
    return token.getTokenId().isEmpty()
        ? token.getUser().equals(other.getUser())
            && token.getExpiresAtSeconds() == other.getExpiresAt().getSeconds()
        : token.getTokenId().equals(other.getId());
  }

  private WatchServiceGrpc.WatchServiceBlockingStub registry() {
    return registry.withDeadlineAfter(Duration.ofSeconds(10));
  }

  /** A service may be down, or a dataset just deleted. The next round tries again. */
  private static void attempt(Runnable step) {
    try {
      step.run();
    } catch (StatusRuntimeException | ReelhouseException e) {
      LOG.debug("Cannot check the tokens of watches: {}", e.toString());
    }
  }
}
