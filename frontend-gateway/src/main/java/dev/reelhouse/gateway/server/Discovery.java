package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.HttpMethod;
import com.linecorp.armeria.common.HttpResponse;
import com.linecorp.armeria.server.HttpService;
import com.linecorp.armeria.server.grpc.GrpcHealthCheckService;
import com.linecorp.armeria.server.grpc.GrpcService;
import dev.reelhouse.gateway.access.Rule;
import io.grpc.MethodDescriptor;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.protobuf.services.ProtoReflectionServiceV1;
import io.grpc.reflection.v1.ServerReflectionGrpc;
import java.util.List;
import org.springframework.stereotype.Component;

/** What a client may ask before it has a token: the version, health, and gRPC reflection. */
@Component
final class Discovery implements PublicProtocol {
  @Override
  public void addRoutes(Routes routes) {
    HttpService version = (_, _) -> HttpResponse.of("Reelhouse " + PublicServer.VERSION + "\n");
    routes.http(HttpMethod.GET, "/version", Rule.ANYONE, version);

    GrpcService health =
        routes.grpcBuilder().addService(GrpcHealthCheckService.builder().build()).build();
    for (MethodDescriptor<?, ?> method : HealthGrpc.getServiceDescriptor().getMethods()) {
      routes.http(
          HttpMethod.POST,
          "/" + method.getFullMethodName(),
          Rule.ANYONE,
          UnreadReplies.noteResponses(health));
    }

    // The two versions of reflection differ in name only.
    for (String name : List.of("v1", "v1alpha")) {
      String path = "/grpc.reflection." + name + ".ServerReflection/ServerReflectionInfo";
      GrpcService reflection =
          routes
              .grpcBuilder()
              .addService(
                  path,
                  ProtoReflectionServiceV1.newInstance(),
                  ServerReflectionGrpc.getServerReflectionInfoMethod())
              .build();
      routes.http(HttpMethod.POST, path, Rule.ANYONE, UnreadReplies.noteResponses(reflection));
    }
  }
}
