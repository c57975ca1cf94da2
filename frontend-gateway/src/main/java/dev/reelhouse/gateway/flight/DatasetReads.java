package dev.reelhouse.gateway.flight;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.common.memory.MemoryBudget;
import dev.reelhouse.gateway.entries.Entries;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.flight.FlightData;
import dev.reelhouse.proto.rows.PlanRowsCall;
import dev.reelhouse.proto.rows.RowPlan;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import dev.reelhouse.proto.rows.RowsServiceGrpc.RowsServiceBlockingStub;
import dev.reelhouse.rrd.rows.ChunkCache;
import dev.reelhouse.rrd.rows.PreparedQuery;
import dev.reelhouse.rrd.rows.QueryMemory;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.OpenCalls;
import dev.reelhouse.service.Replies;
import io.grpc.Context;
import java.time.Duration;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import tools.jackson.databind.node.ObjectNode;

/** Runs row queries, as many at a time as the heap has room for. */
@Component
final class DatasetReads {
  /** A client that takes no batch for this long loses the room for its large chunks. */
  private static final Duration STALL = Duration.ofSeconds(1);

  /** A parsed plan takes about this many times its encoded size. */
  private static final int PLAN_EXPANSION = 5;

  private static final Context.Key<Boolean> ROW_QUERY = Context.keyWithDefault("row query", false);

  private final Entries entries;
  private final RowsServiceBlockingStub registry;
  private final LayerIndexes indexes;
  private final ChunkCache cache;
  private final QueryMemory.Accounts accounts;

  DatasetReads(
      Entries entries,
      InternalChannels channels,
      LayerIndexes indexes,
      RowSettings settings,
      MemoryBudget budget) {
    this.entries = entries;
    this.indexes = indexes;
    registry = RowsServiceGrpc.newBlockingStub(channels.registry());
    cache = new ChunkCache(budget, settings.cacheBytes(budget));
    accounts = QueryMemory.Accounts.in(budget);
  }

  RowSource open(Command command) {
    Query query = new Query(command);
    PlanRowsCall.Builder call = query.plan();
    return entries.withDataset(
        command.dataset(),
        dataset -> new Planned(query, dataset, registry.planRows(call.setEntry(dataset).build())));
  }

  private static void endStalledQuery() {
    OpenCalls.in(Context.current()).waits().endLongest("its memory", ROW_QUERY::get);
  }

  private final class Planned implements RowSource {
    private final Query query;
    private final DatasetHandle dataset;
    private final RowPlan plan;
    private final PreparedQuery rows;

    Planned(Query query, DatasetHandle dataset, RowPlan plan) {
      this.query = query;
      this.dataset = dataset;
      this.plan = plan;
      rows = query.prepare(indexes.fields(dataset, plan), cache);
    }

    @Override
    public Schema schema() {
      return rows.schema();
    }

    @Override
    public List<ObjectNode> endpoints() {
      return QuerySplits.split(query, rows, dataset, plan);
    }

    @Override
    public ObjectNode metadata() {
      return QuerySplits.pin(dataset, plan);
    }

    @Override
    public void read(Replies<FlightData> replies) {
      long planBytes = (long) PLAN_EXPANSION * plan.getSerializedSize();
      try (QueryMemory memory =
          new QueryMemory(accounts, planBytes, DatasetReads::endStalledQuery)) {
        Context.current()
            .withValue(ROW_QUERY, true)
            .run(
                () ->
                    rows.read(
                        indexes.segments(dataset, plan, query),
                        memory,
                        batch -> send(batch, memory, replies)));
      }
    }

    private void send(Batch batch, QueryMemory memory, Replies<FlightData> replies) {
      memory.pause(memory.hasLargeChunks() && replies.isReadyWithin(STALL));
      RowSource.send(batch, replies);
      if (memory.hasLargeBatch()) {
        // The transport holds a copy until the client has it.
        replies.awaitReady();
      }
    }
  }
}
