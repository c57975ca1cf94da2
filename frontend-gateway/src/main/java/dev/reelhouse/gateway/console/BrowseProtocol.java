package dev.reelhouse.gateway.console;

import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.browse.BrowseServiceGrpc;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.BrowseCall;
import dev.reelhouse.proto.registry.RegistryBrowseServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Rpcs;
import org.springframework.stereotype.Component;

/** Passes {@code BrowseService} on to the registry. */
@Component
final class BrowseProtocol implements PublicProtocol {
  private final Entries entries;
  private final MomentSearch search;
  private final SpanPreview spans;
  private final TablePreviews tables;
  private final SpanLabels labels;
  private final Overviews overviews;
  private final RegistryBrowseServiceGrpc.RegistryBrowseServiceBlockingStub registry;

  BrowseProtocol(
      Entries entries,
      InternalChannels channels,
      MomentSearch search,
      SpanPreview spans,
      TablePreviews tables,
      SpanLabels labels,
      Overviews overviews) {
    this.labels = labels;
    this.overviews = overviews;
    this.spans = spans;
    this.tables = tables;
    this.search = search;
    this.entries = entries;
    this.registry = RegistryBrowseServiceGrpc.newBlockingStub(channels.registry());
  }

  @Override
  public void addRoutes(Routes routes) {
    Rpcs rpcs = new Rpcs(BrowseServiceGrpc.getServiceDescriptor());
    rpcs.unary(
        BrowseServiceGrpc.getSummarizeDatasetMethod(),
        _ -> entries.withDataset(entry -> registry.summarizeDataset(call(entry).build())));
    rpcs.stream(
        BrowseServiceGrpc.getListSegmentsMethod(),
        (request, replies) ->
            entries.streamFromDataset(
                entry -> registry.listSegments(call(entry).setSegments(request).build()), replies));
    rpcs.unary(
        BrowseServiceGrpc.getOutlineSegmentMethod(),
        request ->
            entries.withDataset(
                entry -> registry.outlineSegment(call(entry).setOutline(request).build())));
    rpcs.unary(
        BrowseServiceGrpc.getListTasksMethod(),
        request ->
            entries.withDataset(
                entry -> registry.listTasks(call(entry).setTasks(request).build())));
    rpcs.unary(
        BrowseServiceGrpc.getFindMomentsMethod(),
        request -> entries.withDataset(entry -> search.find(entry, request)));
    rpcs.unary(
        BrowseServiceGrpc.getFindSpansMethod(),
        request -> entries.withDataset(entry -> spans.find(entry, request)));
    rpcs.unary(
        BrowseServiceGrpc.getListColumnsMethod(),
        _ -> entries.withDataset(entry -> registry.listColumns(call(entry).build())));
    rpcs.unary(
        BrowseServiceGrpc.getPreviewTableMethod(), request -> tables.read(entries.id(), request));
    rpcs.stream(
        BrowseServiceGrpc.getGetThumbnailsMethod(),
        (request, replies) ->
            entries.streamFromDataset(
                entry -> registry.getThumbnails(call(entry).setThumbnails(request).build()),
                replies));
    rpcs.unary(
        BrowseServiceGrpc.getPlotSegmentMethod(),
        request ->
            entries.withDataset(
                entry -> registry.plotSegment(call(entry).setOutline(request).build())));
    rpcs.unary(
        BrowseServiceGrpc.getListFindingsMethod(),
        request -> entries.withDataset(entry -> spans.check(entry, request)));
    rpcs.unary(BrowseServiceGrpc.getListSpanLabelsMethod(), labels::list);
    rpcs.unary(BrowseServiceGrpc.getLabelSpanMethod(), labels::add);
    rpcs.unary(BrowseServiceGrpc.getGetOverviewMethod(), _ -> entries.withDataset(overviews::of));
    routes.grpc(rpcs.build(), method -> method.equals("LabelSpan") ? Rule.WRITE : Rule.READ);
  }

  private static BrowseCall.Builder call(DatasetHandle entry) {
    return BrowseCall.newBuilder().setEntry(entry);
  }
}
