package dev.reelhouse.gateway.live;

import dev.reelhouse.proto.cloud.GetRrdManifestRequest;
import dev.reelhouse.proto.cloud.GetRrdManifestResponse;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.streams.FollowManifestCall;
import dev.reelhouse.proto.streams.NoteViewerCall;
import dev.reelhouse.proto.streams.RegistryStreamServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import io.grpc.Metadata;
import java.util.Iterator;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/**
 * Tells viewers from the other clients that ask for manifests.
 *
 * <p>The native viewer and {@code rerun download} are one program, and send the same request. But
 * only the viewer watches events, and both calls carry its id.
 */
@Component
public final class Viewers {
  private static final Metadata.Key<String> CLIENT_ID =
      Metadata.Key.of("x-rerun-client-id", Metadata.ASCII_STRING_MARSHALLER);
  private static final Metadata.Key<String> CLIENT_VERSION =
      Metadata.Key.of("x-rerun-client-version", Metadata.ASCII_STRING_MARSHALLER);
  private static final Pattern ID = Pattern.compile("\\p{XDigit}{32}");

  /** Without HTTP/2 a browser has six connections, and needs some for events and chunks. */
  private static final int MOST_FOLLOWED_BY_A_BROWSER = 3;

  /** Each takes a thread. */
  private static final int MOST_FOLLOWED = 32;

  private final RegistryStreamServiceGrpc.RegistryStreamServiceFutureStub notes;
  private final RegistryStreamServiceGrpc.RegistryStreamServiceBlockingStub registry;

  Viewers(InternalChannels channels) {
    notes = RegistryStreamServiceGrpc.newFutureStub(channels.registry());
    registry = RegistryStreamServiceGrpc.newBlockingStub(channels.registry());
  }

  /**
   * Notes that a client watches events. It does not block. If it fails, the viewer won't follow.
   */
  public void noteWatcher(Metadata headers) {
    if (idOfPossibleViewer(headers) instanceof String id) {
      var _ = notes.noteViewer(NoteViewerCall.newBuilder().setClientId(id).build());
    }
  }

  /** The manifest for the current call, or null if its client is certainly no viewer. */
  public @Nullable Iterator<GetRrdManifestResponse> follow(
      DatasetHandle dataset, GetRrdManifestRequest request) {
    String id = idOfPossibleViewer(Rpcs.headers());
    return id == null
        ? null
        : registry.followManifest(
            FollowManifestCall.newBuilder()
                .setEntry(dataset)
                .setRequest(request)
                .setClientId(id)
                .setMostAtOnce(
                    is("rerun-web", Rpcs.headers()) ? MOST_FOLLOWED_BY_A_BROWSER : MOST_FOLLOWED)
                .build());
  }

  private static @Nullable String idOfPossibleViewer(Metadata headers) {
    String id = Objects.toString(headers.get(CLIENT_ID), "");
    return is("rerun-py", headers) || !ID.matcher(id).matches() ? null : id;
  }

  private static boolean is(String program, Metadata headers) {
    return Objects.toString(headers.get(CLIENT_VERSION), "").startsWith(program + "/");
  }
}
