package dev.reelhouse.cli.warmup;

import static dev.reelhouse.cli.warmup.SampleRecordings.TIMELINE;

import com.google.protobuf.Empty;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.warmup.SampleRecordings.Shape;
import dev.reelhouse.proto.cloud.ClientMeta;
import dev.reelhouse.proto.cloud.CreateDatasetEntryRequest;
import dev.reelhouse.proto.cloud.DataSourceKind;
import dev.reelhouse.proto.cloud.DeleteEntryRequest;
import dev.reelhouse.proto.cloud.FetchChunksRequest;
import dev.reelhouse.proto.cloud.FillMode;
import dev.reelhouse.proto.cloud.FindChunksRequest;
import dev.reelhouse.proto.cloud.GetDatasetSchemaRequest;
import dev.reelhouse.proto.cloud.GetRrdManifestRequest;
import dev.reelhouse.proto.cloud.GetSegmentTableSchemaRequest;
import dev.reelhouse.proto.cloud.QueryDatasetRequest;
import dev.reelhouse.proto.cloud.QueryTasksOnCompletionRequest;
import dev.reelhouse.proto.cloud.ReadDatasetEntryRequest;
import dev.reelhouse.proto.cloud.RegisterWithDatasetRequest;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.RerunCloudServiceBlockingStub;
import dev.reelhouse.proto.cloud.ScanSegmentTableRequest;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.EntryId;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.common.SegmentId;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.Protos;
import io.grpc.Metadata;
import io.grpc.stub.MetadataUtils;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The calls that the SDK, the viewer and a data loader make on one dataset. */
final class DatasetCalls implements AutoCloseable {
  private static final Metadata.Key<String> ENTRY_ID =
      Metadata.Key.of("x-rerun-entry-id", Metadata.ASCII_STRING_MARSHALLER);
  private static final ClientMeta NEWEST_SDK = ClientMeta.newBuilder().setProtocolLevel(3).build();
  private static final Empty ALL = Empty.getDefaultInstance();

  enum Plan {
    EVERYTHING,
    RANGE,
    LATEST_AT,
    SAMPLE
  }

  private final Client client;
  private final Shape shape;
  private final SplittableRandom random;
  private final String name;
  private final EntryId id;
  private final RerunCloudServiceBlockingStub api;

  /** Creates the dataset. */
  DatasetCalls(Client client, Shape shape, SplittableRandom random) {
    this.client = client;
    this.shape = shape;
    this.random = random;
    name = "d" + random.nextLong(Long.MAX_VALUE);
    var create = CreateDatasetEntryRequest.newBuilder().setName(name).build();
    id = client.cloud().createDatasetEntry(create).getDataset().getDetails().getId();
    Metadata headers = new Metadata();
    headers.put(ENTRY_ID, Protos.tuid(id.getId()).toString());
    api =
        random.nextBoolean()
            ? client.cloud(name)
            : client.cloud().withInterceptors(MetadataUtils.newAttachHeadersInterceptor(headers));
  }

  /** Registers a file, or a folder of them. */
  void register(Path source, boolean isFolder) {
    var request =
        RegisterWithDatasetRequest.newBuilder()
            .setOnDuplicate(IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR);
    request
        .addDataSourcesBuilder()
        .setStorageUrl(source.toUri().toString())
        .setTyp(DataSourceKind.DATA_SOURCE_KIND_RRD)
        .setPrefix(isFolder);
    var tasks =
        Dataframes.decode(api.registerWithDataset(request.build()).getData())
            .require("rerun_task_id", Fields.UTF8);
    var wait = QueryTasksOnCompletionRequest.newBuilder();
    wait.getTimeoutBuilder().setSeconds(10);
    IntStream.range(0, tasks.length())
        .mapToObj(tasks::getString)
        .distinct()
        .forEach(task -> wait.addIdsBuilder().setId(task));
    drain(api.queryTasksOnCompletion(wait.build()));
  }

  void describe() {
    var _ = client.entry(name);
    var _ = api.readDatasetEntry(ReadDatasetEntryRequest.getDefaultInstance());
    var _ = api.getDatasetSchema(GetDatasetSchemaRequest.getDefaultInstance());
  }

  void listSegments() {
    var _ = api.getSegmentTableSchema(GetSegmentTableSchemaRequest.getDefaultInstance());
    drain(api.scanSegmentTable(ScanSegmentTableRequest.getDefaultInstance()));
  }

  void openSegment() {
    var request = GetRrdManifestRequest.newBuilder().setClientMeta(NEWEST_SDK);
    drain(api.getRrdManifest(request.setSegmentId(anySegment()).build()));
  }

  List<DataframePart> queryDataset(Plan plan) {
    var request = QueryDatasetRequest.newBuilder().setSelectAllEntityPaths(true);
    if (random.nextInt(4) > 0) {
      request.setClientMeta(NEWEST_SDK);
    }
    int frame = random.nextInt(shape.frames);
    if (plan == Plan.RANGE) {
      var range = request.getQueryBuilder().getRangeBuilder();
      range.getIndexBuilder().getTimelineBuilder().setName(TIMELINE);
      range.getIndexRangeBuilder().setStart(frame - 40).setEnd(frame);
    } else if (plan != Plan.EVERYTHING) {
      var latest = request.getQueryBuilder().getLatestAtBuilder().setAt(frame);
      latest.getIndexBuilder().getTimelineBuilder().setName(TIMELINE);
    }
    if (plan == Plan.SAMPLE) {
      request.addSegmentIds(anySegment());
    }
    List<DataframePart> parts = new ArrayList<>();
    api.queryDataset(request.build()).forEachRemaining(reply -> parts.add(reply.getData()));
    return parts;
  }

  List<DataframePart> findChunks(Plan plan) {
    var request = FindChunksRequest.newBuilder().setClientMeta(NEWEST_SDK);
    request.getContentsBuilder().setAll(ALL);
    int frame = random.nextInt(shape.frames);
    if (plan == Plan.SAMPLE) {
      var samples = request.getSamplesBuilder().setTimeline(TIMELINE);
      samples.setFillMode(FillMode.FILL_MODE_LATEST_AT);
      samples.addSegmentsBuilder().setSegmentId(anySegment()).addValues(frame);
    } else {
      var range = request.getRangeBuilder().setTimeline(TIMELINE);
      range.getSegmentsBuilder().setAll(ALL);
      if (plan == Plan.RANGE) {
        range.setStartInclusive(frame - 40).setEndInclusive(frame);
      } else if (plan == Plan.LATEST_AT) {
        range.setStartInclusive(frame).setEndInclusive(frame);
        range.setFillMode(FillMode.FILL_MODE_LATEST_AT);
      }
    }
    List<DataframePart> parts = new ArrayList<>();
    api.findChunks(request.build()).forEachRemaining(reply -> parts.add(reply.getData()));
    return parts;
  }

  void fetch(List<DataframePart> plan) {
    var request = FetchChunksRequest.newBuilder();
    plan.stream().filter(part -> !part.getPayload().isEmpty()).forEach(request::addChunkInfos);
    drain(client.cloud().fetchChunks(request.build()));
  }

  /** A loader's batch over Flight: some frames of some segments. */
  void readBatch(String entity) {
    Map<String, int[]> values = new HashMap<>();
    for (int i = 0; i < 6; i++) {
      values.put(
          anySegment().getId(), random.ints(4, 0, shape.frames).sorted().distinct().toArray());
    }
    read(Map.of("entities", List.of(entity), "values", values, "fill_latest_at", true));
  }

  void readSegment() {
    var _ = FlightCalls.info(client, Map.of("dataset", name));
    read(Map.of("segments", List.of(anySegment().getId()), "fill_latest_at", random.nextBoolean()));
  }

  void find() {
    String column = "\"" + SampleRecordings.JOINT + ":Scalars:scalars\"";
    read(Map.of("op", "find", "condition", column + "[0] > " + random.nextDouble(0.99, 1)));
  }

  void askAboutValues() {
    read(Map.of("op", "values", "entities", List.of("/target")));
    read(Map.of("op", "check"));
  }

  @Override
  public void close() {
    var _ = client.cloud().deleteEntry(DeleteEntryRequest.newBuilder().setId(id).build());
  }

  private void read(Map<String, Object> keys) {
    Map<String, @Nullable Object> query = new HashMap<>(keys);
    query.put("dataset", name);
    query.put("index", TIMELINE);
    drain(FlightCalls.get(client, query).messages());
  }

  private SegmentId anySegment() {
    return Protos.segmentId(SampleRecordings.segmentId(random.nextInt(shape.segments)));
  }

  private static void drain(Iterator<?> replies) {
    replies.forEachRemaining(_ -> {});
  }
}
