package dev.reelhouse.gateway.flight;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.server.PublicProtocol;
import dev.reelhouse.gateway.server.Routes;
import dev.reelhouse.proto.flight.Criteria;
import dev.reelhouse.proto.flight.FlightData;
import dev.reelhouse.proto.flight.FlightDescriptor;
import dev.reelhouse.proto.flight.FlightInfo;
import dev.reelhouse.proto.flight.FlightServiceGrpc;
import dev.reelhouse.proto.flight.SchemaResult;
import dev.reelhouse.proto.flight.Ticket;
import dev.reelhouse.rrd.FlightFrames;
import dev.reelhouse.service.Replies;
import dev.reelhouse.service.Rpcs;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import tools.jackson.databind.node.ObjectNode;

/**
 * Puts {@code FlightService} together. A ticket is a query and grants nothing: each call resolves
 * its entry through {@code Entries}, with the caller's own token.
 */
@Component
final class FlightProtocol implements PublicProtocol {
  private static final int UNKNOWN = -1;

  private final DatasetReads datasets;
  private final RelayedRows relayed;
  private final FlightWrites writes;
  private final FlightListing listing;
  private final SignalQueries signals;

  FlightProtocol(
      DatasetReads datasets,
      RelayedRows relayed,
      FlightWrites writes,
      FlightListing listing,
      SignalQueries signals) {
    this.datasets = datasets;
    this.relayed = relayed;
    this.writes = writes;
    this.listing = listing;
    this.signals = signals;
  }

  @Override
  public void addRoutes(Routes routes) {
    routes.grpc(
        new Rpcs(FlightServiceGrpc.getServiceDescriptor())
                .unary(FlightServiceGrpc.getGetFlightInfoMethod(), this::info)
                .unary(FlightServiceGrpc.getGetSchemaMethod(), this::schema)
                .stream(FlightServiceGrpc.getListFlightsMethod(), this::list)
                .stream(FlightServiceGrpc.getDoGetMethod(), this::get)
                .upload(FlightServiceGrpc.getDoPutMethod(), writes::put)
                .unary(FlightServiceGrpc.getDoActionMethod(), writes::act)
                .stream(
                    FlightServiceGrpc.getListActionsMethod(),
                    (_, replies) -> writes.listActions(replies))
                .build(),
        method ->
            switch (method) {
              case "ListFlights", "GetFlightInfo", "GetSchema", "DoGet", "ListActions" -> Rule.READ;
              case "DoPut", "DoAction" -> Rule.WRITE;
              default -> null;
            });
  }

  private RowSource open(Command command) {
    if (command.has("table")) {
      return relayed.table(command);
    }
    if (SignalQueries.OPS.contains(command.text("op", ""))) {
      return signals.open(command);
    }
    return command.text("op", "").equals("changes")
        ? relayed.changes(command)
        : datasets.open(command);
  }

  private void list(Criteria criteria, Replies<FlightInfo> replies) {
    if (!criteria.getExpression().isEmpty()) {
      throw ReelhouseException.invalid("ListFlights takes no criteria");
    }
    listing.forEach(
        (query, schema) -> {
          FlightDescriptor descriptor =
              FlightDescriptor.newBuilder()
                  .setType(FlightDescriptor.DescriptorType.CMD)
                  .setCmd(Command.encode(query))
                  .build();
          replies.send(info(descriptor, schema, List.of(query)).build());
        });
  }

  private FlightInfo info(FlightDescriptor descriptor) {
    RowSource rows = open(Command.of(descriptor));
    return info(descriptor, rows.schema(), rows.endpoints())
        .setAppMetadata(Command.encode(rows.metadata()))
        .build();
  }

  private static FlightInfo.Builder info(
      FlightDescriptor descriptor, Schema schema, List<ObjectNode> tickets) {
    FlightInfo.Builder info =
        FlightInfo.newBuilder()
            .setSchema(encode(schema))
            .setFlightDescriptor(descriptor)
            .setTotalRecords(UNKNOWN)
            .setTotalBytes(UNKNOWN)
            .setOrdered(true);
    tickets.forEach(
        ticket -> info.addEndpointBuilder().getTicketBuilder().setTicket(Command.encode(ticket)));
    return info;
  }

  private SchemaResult schema(FlightDescriptor descriptor) {
    return SchemaResult.newBuilder()
        .setSchema(encode(open(Command.of(descriptor)).schema()))
        .build();
  }

  private static ByteString encode(Schema schema) {
    return UnsafeByteOperations.unsafeWrap(Ipc.header(schema));
  }

  private void get(Ticket ticket, Replies<FlightData> replies) {
    RowSource rows = open(Command.parse(ticket.getTicket()));
    FlightFrames.send(Ipc.header(rows.schema()), replies::send);
    rows.read(replies);
  }
}
