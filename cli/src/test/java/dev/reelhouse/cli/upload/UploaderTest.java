package dev.reelhouse.cli.upload;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ServerUrl;
import dev.reelhouse.proto.uploads.UploadPlan;
import dev.reelhouse.proto.uploads.UploadPlans;
import dev.reelhouse.proto.uploads.UploadServiceGrpc;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.UnknownOutcomes;
import io.grpc.Server;
import io.grpc.netty.NettyServerBuilder;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class UploaderTest {
  private record Empty(String key, long size) implements UploadContent {
    @Override
    public void read(long offset, ByteBuffer target) {}
  }

  @Test
  void aCallThatAStoppingServerCutsOffIsRepeated() throws IOException {
    UploadPlan present = UploadPlan.newBuilder().setPresent(true).build();
    AtomicBoolean stopping = new AtomicBoolean(true);
    Rpcs uploads =
        new Rpcs(UploadServiceGrpc.getServiceDescriptor())
            .unary(
                UploadServiceGrpc.getPlanUploadsMethod(),
                _ -> {
                  if (stopping.getAndSet(false)) {
                    throw UnknownOutcomes.failure("The server stopped");
                  }
                  return UploadPlans.newBuilder().addPlans(present).build();
                });
    Server server =
        NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0))
            .addService(uploads.refuseTheRest().build())
            .build()
            .start();
    try (Client client = new Client(new ServerUrl("127.0.0.1", server.getPort(), false), "", null);
        Uploader uploader = new Uploader(client, 1)) {
      assertThat(uploader.plan(List.of(new Empty("a.rrd", 0)))).containsExactly(present);
    } finally {
      server.shutdownNow();
    }
  }
}
