package dev.reelhouse.gateway.flight;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Lists;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.rows.PlannedSegment;
import dev.reelhouse.proto.rows.RowPlan;
import dev.reelhouse.rrd.rows.PreparedQuery;
import dev.reelhouse.rrd.rows.RowQuery;
import dev.reelhouse.service.Protos;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** Splits a query into tickets that name its dataset, revision and segments outright. */
final class QuerySplits {
  /** Past this many segments, several share a ticket. */
  private static final int MAX_GROUPS = 1024;

  /** A larger segment is split by time. */
  private static final long SEGMENT_BYTES = 256 << 20;

  private QuerySplits() {}

  /** The keys that make a query read this revision of this dataset, whatever it is later named. */
  static ObjectNode pin(DatasetHandle dataset, RowPlan plan) {
    ObjectNode keys =
        Command.JSON
            .createObjectNode()
            .put("dataset_id", Protos.tuid(dataset.getEntryId().getId()).toString())
            .put("revision", plan.getRevision());
    return plan.getLiveVersion() == 0 ? keys : keys.put("live_version", plan.getLiveVersion());
  }

  static List<ObjectNode> split(
      Query query, PreparedQuery prepared, DatasetHandle dataset, RowPlan plan) {
    List<ObjectNode> tickets = new ArrayList<>();
    boolean splitsByTime = query.splitsByTime(prepared);
    int size = Math.max(1, Math.ceilDiv(plan.getSegmentsCount(), MAX_GROUPS));
    for (List<PlannedSegment> group : Lists.partition(plan.getSegmentsList(), size)) {
      ObjectNode ticket = query.command.copy();
      ticket.remove("where");
      ticket.setAll(pin(dataset, plan));
      ArrayNode ids = ticket.putArray("segments");
      group.forEach(segment -> ids.add(segment.getId()));
      if (query.command.has("values")) {
        ObjectNode values = ticket.putObject("values");
        for (PlannedSegment segment : group) {
          Arrays.stream(requireNonNull(query.values(segment)))
              .forEach(values.putArray(segment.getId())::add);
        }
      }
      if (size == 1 && splitsByTime) {
        addTimeParts(ticket, query.rows, group.getFirst(), tickets);
      } else {
        tickets.add(ticket);
      }
    }
    return tickets;
  }

  private static void addTimeParts(
      ObjectNode ticket, RowQuery query, PlannedSegment segment, List<ObjectNode> tickets) {
    long parts = Math.ceilDiv(segment.getChunkBytes(), SEGMENT_BYTES);
    BigInteger first = BigInteger.valueOf(segment.getStart());
    BigInteger span = BigInteger.valueOf(segment.getEnd()).subtract(first);
    long start = query.start();
    for (long part = 1; part < parts && span.signum() > 0; part++) {
      long end =
          span.multiply(BigInteger.valueOf(part))
              .divide(BigInteger.valueOf(parts))
              .add(first)
              .longValue();
      if (end >= start && end < query.end()) {
        tickets.add(withRange(ticket, start, end));
        start = end + 1;
      }
    }
    tickets.add(start == query.start() ? ticket : withRange(ticket, start, query.end()));
  }

  private static ObjectNode withRange(ObjectNode ticket, long start, long end) {
    ObjectNode part = ticket.deepCopy();
    part.putArray("range").add(start).add(end);
    return part;
  }
}
