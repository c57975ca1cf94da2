package dev.reelhouse.cli.training;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.Empty;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.cli.Reelhouse;
import dev.reelhouse.cli.serve.DataFolder;
import dev.reelhouse.cli.serve.LocalServer;
import dev.reelhouse.cli.serve.NamedSource;
import dev.reelhouse.cli.serve.Preloader;
import dev.reelhouse.proto.cloud.ContentSelection;
import dev.reelhouse.proto.cloud.FetchChunksRequest;
import dev.reelhouse.proto.cloud.FillMode;
import dev.reelhouse.proto.cloud.FindChunksRequest;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.proto.cloud.GetDatasetSchemaRequest;
import dev.reelhouse.proto.cloud.GetRrdManifestRequest;
import dev.reelhouse.proto.cloud.RangeSelection;
import dev.reelhouse.proto.cloud.ReadDatasetEntryRequest;
import dev.reelhouse.proto.cloud.RegisterWithDatasetRequest;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.cloud.ScanSegmentTableRequest;
import dev.reelhouse.proto.cloud.SegmentSelection;
import dev.reelhouse.proto.cloud.VersionRequest;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import dev.reelhouse.storage.Location;
import io.grpc.Channel;
import io.grpc.Grpc;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;
import java.io.PrintWriter;
import java.io.Writer;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Starts a server, registers, plans, fetches and searches, so that the JVM learns which classes
 * that takes and which of their methods are hot.
 */
public final class TrainingRun {
  private static final String DATASET = "training";
  private static final int ROUNDS = 1500;
  private static final int ROUNDS_PER_REGISTRATION = 10;

  private TrainingRun() {}

  /** Takes a scratch data folder and a folder of recordings. */
  public static void main(String[] args) {
    Reelhouse.commandLine().parseArgs("serve", "--port=0");
    run(Path.of(args[0]), Path.of(args[1]), ROUNDS, new PrintWriter(System.out, true, UTF_8));
  }

  static void run(Path dataDir, Path recordings, int rounds, PrintWriter out) {
    NamedSource source = new NamedSource(DATASET, new Location.File(recordings));
    try (DataFolder folder = DataFolder.open(dataDir);
        LocalServer server = new LocalServer(folder, null)) {
      server.start(Map.of("reelhouse.port", 0, "reelhouse.allow", List.of(source.location())));
      new Preloader(server.channels(), out).loadDataset(source);
      String address = URI.create(server.openPort()).getAuthority();
      ManagedChannel channel =
          Grpc.newChannelBuilder(address, InsecureChannelCredentials.create())
              .maxInboundMessageSize(Integer.MAX_VALUE)
              .proxyDetector(_ -> null)
              .build();
      try {
        int chunks = 0;
        for (int round = 0; round < rounds; round++) {
          chunks += query(channel, round % ROUNDS_PER_REGISTRATION == 0 ? source : null);
        }
        out.println("Fetched " + chunks + " chunks");
        out.println("Found " + new SearchTraining(address).run(channel, rounds) + " hits");
        for (int round = 0; round < rounds; round += ROUNDS_PER_REGISTRATION) {
          readRows(address);
        }
      } finally {
        channel.shutdownNow();
      }
    }
  }

  /** Registers the source if there is one, makes the calls of a query, and counts its chunks. */
  private static int query(Channel channel, @Nullable NamedSource source) {
    Metadata headers = new Metadata();
    headers.put(
        Metadata.Key.of("x-rerun-entry-name-bin", Metadata.BINARY_BYTE_MARSHALLER),
        DATASET.getBytes(UTF_8));
    var api =
        RerunCloudServiceGrpc.newBlockingStub(channel)
            .withInterceptors(MetadataUtils.newAttachHeadersInterceptor(headers));
    if (source != null) {
      var request =
          RegisterWithDatasetRequest.newBuilder()
              .setOnDuplicate(IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE);
      request.addDataSourcesBuilder().setStorageUrl(source.location().toString()).setPrefix(true);
      Column ids =
          Dataframes.decode(api.registerWithDataset(request.build()).getData())
              .columns()
              .getFirst();
      var manifest =
          GetRrdManifestRequest.newBuilder().setSegmentId(Protos.segmentId(ids.getString(0)));
      api.getRrdManifest(manifest.build()).forEachRemaining(_ -> {});
    }
    var _ = api.version(VersionRequest.getDefaultInstance());
    var _ = api.findEntries(FindEntriesRequest.getDefaultInstance());
    var _ = api.readDatasetEntry(ReadDatasetEntryRequest.getDefaultInstance());
    var _ = api.getDatasetSchema(GetDatasetSchemaRequest.getDefaultInstance());
    api.scanSegmentTable(ScanSegmentTableRequest.getDefaultInstance()).forEachRemaining(_ -> {});
    var fetch = FetchChunksRequest.newBuilder();
    api.findChunks(everything())
        .forEachRemaining(
            plan -> {
              if (plan.hasData()) {
                fetch.addChunkInfos(plan.getData());
              }
            });
    AtomicInteger chunks = new AtomicInteger();
    api.fetchChunks(fetch.build())
        .forEachRemaining(reply -> chunks.addAndGet(reply.getChunksCount()));
    return chunks.get();
  }

  private static void readRows(String address) {
    String[] args = {
      "query", DATASET, "--index=frame", "--fill-latest-at", "--url=http://" + address
    };
    if (Reelhouse.commandLine(args).setOut(new PrintWriter(Writer.nullWriter())).execute(args)
        != 0) {
      throw new IllegalStateException("Reading rows failed");
    }
  }

  private static FindChunksRequest everything() {
    Empty all = Empty.getDefaultInstance();
    return FindChunksRequest.newBuilder()
        .setContents(ContentSelection.newBuilder().setAll(all))
        .setRange(
            RangeSelection.newBuilder()
                .setTimeline("frame")
                .setStartInclusive(1)
                .setEndInclusive(2)
                .setFillMode(FillMode.FILL_MODE_LATEST_AT)
                .setSegments(SegmentSelection.newBuilder().setAll(all)))
        .build();
  }
}
