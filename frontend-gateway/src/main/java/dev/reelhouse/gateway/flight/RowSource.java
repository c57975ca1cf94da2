package dev.reelhouse.gateway.flight;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.proto.flight.FlightData;
import dev.reelhouse.rrd.FlightFrames;
import dev.reelhouse.service.Replies;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Schema;
import tools.jackson.databind.node.ObjectNode;

/** What a command names, once the caller is known to be allowed to read it. */
interface RowSource {
  Schema schema();

  /** QuerySplits that together give the same rows in the same order. */
  List<ObjectNode> endpoints();

  /** What {@code get_flight_info} reports beside them. */
  default ObjectNode metadata() {
    return Command.JSON.createObjectNode();
  }

  /** Sends each batch. */
  void read(Replies<FlightData> replies);

  static void send(Batch batch, Replies<FlightData> replies) {
    FlightFrames.send(Ipc.write(new byte[0], batch), replies::send);
  }
}
