package dev.reelhouse.gateway.chroma;

import com.google.protobuf.Empty;
import com.google.protobuf.Message;
import com.google.protobuf.TextFormat;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.AuditLog;
import dev.reelhouse.gateway.access.Permissions;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.PublicServer;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.chroma.CompactorGrpc;
import dev.reelhouse.proto.chroma.CountPlan;
import dev.reelhouse.proto.chroma.DebugGrpc;
import dev.reelhouse.proto.chroma.GetInfoResponse;
import dev.reelhouse.proto.chroma.GetPlan;
import dev.reelhouse.proto.chroma.KNNPlan;
import dev.reelhouse.proto.chroma.LogServiceGrpc;
import dev.reelhouse.proto.chroma.MetadataReaderGrpc;
import dev.reelhouse.proto.chroma.PushLogsRequest;
import dev.reelhouse.proto.chroma.QueryExecutorGrpc;
import dev.reelhouse.proto.chroma.SysDBGrpc;
import dev.reelhouse.proto.chroma.VectorReaderGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.MethodDescriptor;
import io.grpc.ServiceDescriptor;
import io.grpc.stub.ClientCalls;
import java.util.List;
import java.util.Set;
import org.springframework.stereotype.Component;

/** Chroma's gRPC services, and who may call what. The registry answers most of them as they are. */
@Component
final class ChromaGrpcProtocol implements PublicProtocol {
  private static final Set<String> STATE_READS =
      Set.of(
          "ScoutLogs",
          "PullLogs",
          "GetAllCollectionInfoToCompact",
          "InspectDirtyLog",
          "ListCollectionVersions");

  private final Channel registry;
  private final CollectionAccess access;
  private final ReaderServices readers;
  private final ChromaSettings settings;

  ChromaGrpcProtocol(
      InternalChannels channels,
      CollectionAccess access,
      ReaderServices readers,
      ChromaSettings settings) {
    this.registry = channels.registry();
    this.access = access;
    this.readers = readers;
    this.settings = settings;
  }

  @Override
  public void addRoutes(Routes routes) {
    for (ServiceDescriptor service :
        List.of(
            LogServiceGrpc.getServiceDescriptor(),
            CompactorGrpc.getServiceDescriptor(),
            SysDBGrpc.getServiceDescriptor(),
            QueryExecutorGrpc.getServiceDescriptor())) {
      Rpcs rpcs = new Rpcs(service);
      service.getMethods().forEach(method -> forward(rpcs, method));
      routes.grpc(rpcs.build(), ChromaGrpcProtocol::rule);
    }
    routes.grpc(
        new Rpcs(MetadataReaderGrpc.getServiceDescriptor())
            .unary(MetadataReaderGrpc.getQueryMetadataMethod(), readers::queryMetadata)
            .unary(MetadataReaderGrpc.getCountRecordsMethod(), readers::countRecords)
            .build(),
        _ -> Rule.READ);
    routes.grpc(
        new Rpcs(VectorReaderGrpc.getServiceDescriptor())
            .unary(VectorReaderGrpc.getGetVectorsMethod(), readers::getVectors)
            .unary(VectorReaderGrpc.getQueryVectorsMethod(), readers::queryVectors)
            .build(),
        _ -> Rule.READ);
    GetInfoResponse info = GetInfoResponse.newBuilder().setVersion(PublicServer.VERSION).build();
    routes.grpc(
        new Rpcs(DebugGrpc.getServiceDescriptor())
            .unary(DebugGrpc.getGetInfoMethod(), _ -> info)
            .unary(DebugGrpc.getTriggerPanicMethod(), _ -> panic())
            .build(),
        ChromaGrpcProtocol::rule);
  }

  /** Each call that a limited token may make must have its case in {@link #check}. */
  private static Rule rule(String method) {
    return switch (method) {
      case "GetInfo", "Count", "Get", "KNN" -> Rule.READ;
      case "PushLogs" -> Rule.WRITE;
      default -> STATE_READS.contains(method) ? Rule.READ_ALL : Rule.WRITE_ALL;
    };
  }

  private <Q, R> void forward(Rpcs rpcs, MethodDescriptor<Q, R> method) {
    rpcs.unary(
        method,
        request -> {
          check(request);
          return ClientCalls.blockingUnaryCall(registry, method, CallOptions.DEFAULT, request);
        });
  }

  private void check(Object request) {
    switch (request) {
      case CountPlan plan -> access.checkId(plan.getScan().getCollection().getId());
      case GetPlan plan -> access.checkId(plan.getScan().getCollection().getId());
      case KNNPlan plan -> access.checkId(plan.getScan().getCollection().getId());
      case PushLogsRequest push -> access.checkId(push.getCollectionId());
      default -> {
        Permissions.current().check(Rule.READ_ALL);
        // These hold only ids and numbers.
        AuditLog.note(
            "request",
            TextFormat.printer().emittingSingleLine(true).printToString((Message) request).strip());
      }
    }
  }

  private Empty panic() {
    if (!settings.triggerPanic()) {
      throw new ReelhouseException(
          ErrorCode.UNSUPPORTED, "TriggerPanic is off; reelhouse.chroma.trigger-panic turns it on");
    }
    throw new IllegalStateException("Debug.TriggerPanic was called");
  }
}
