package dev.reelhouse.registry.live;

import com.google.protobuf.Empty;
import dev.reelhouse.proto.streams.AppendChunksCall;
import dev.reelhouse.proto.streams.NoteViewerCall;
import dev.reelhouse.proto.streams.RegistryStreamServiceGrpc;
import dev.reelhouse.proto.streams.ReportSenderCall;
import dev.reelhouse.registry.live.StreamRows.LiveStream;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.tasks.Task;
import io.grpc.BindableService;
import io.grpc.ServerServiceDefinition;
import org.springframework.stereotype.Component;

/** Binds {@code RegistryStreamService}. */
@Component
final class StreamService implements BindableService {
  private final StreamAppends appends;
  private final StreamRows streams;
  private final StreamCompaction compaction;
  private final StreamOutcomes outcomes;
  private final Followers followers;

  StreamService(
      StreamAppends appends,
      StreamRows streams,
      StreamCompaction compaction,
      StreamOutcomes outcomes,
      Followers followers) {
    this.outcomes = outcomes;
    this.followers = followers;
    this.appends = appends;
    this.streams = streams;
    this.compaction = compaction;
  }

  @Override
  public ServerServiceDefinition bindService() {
    return new Rpcs(RegistryStreamServiceGrpc.getServiceDescriptor())
            .unary(RegistryStreamServiceGrpc.getAppendChunksMethod(), this::append)
            .unary(RegistryStreamServiceGrpc.getReportSenderMethod(), this::report)
            .unary(RegistryStreamServiceGrpc.getNoteViewerMethod(), this::noteViewer)
            .stream(RegistryStreamServiceGrpc.getFollowManifestMethod(), followers::follow)
            .build();
  }

  private Empty append(AppendChunksCall call) {
    appends.append(call);
    return Empty.getDefaultInstance();
  }

  private Empty noteViewer(NoteViewerCall call) {
    followers.noteViewer(call.getClientId());
    return Empty.getDefaultInstance();
  }

  private Empty report(ReportSenderCall call) {
    if (!call.getHasFinished()) {
      streams.hear(call.getSender());
      return Empty.getDefaultInstance();
    }
    for (LiveStream stream : streams.end(call.getSender())) {
      compaction.finish(stream);
      if (!call.getFailure().isEmpty()) {
        outcomes.note(stream.dataset(), stream.segmentId(), Task.Status.FAILED, call.getFailure());
      }
    }
    return Empty.getDefaultInstance();
  }
}
