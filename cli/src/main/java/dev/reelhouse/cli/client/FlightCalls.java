package dev.reelhouse.cli.client;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.Iterators;
import com.google.common.collect.Maps;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.proto.flight.Action;
import dev.reelhouse.proto.flight.FlightDescriptor;
import dev.reelhouse.proto.flight.FlightInfo;
import dev.reelhouse.proto.flight.FlightServiceGrpc;
import dev.reelhouse.proto.flight.Result;
import dev.reelhouse.proto.flight.Ticket;
import dev.reelhouse.rrd.FlightFrames;
import java.nio.ByteBuffer;
import java.util.Iterator;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Calls to a server's Arrow Flight service. A key of a command whose value is null is left out. */
public final class FlightCalls {
  /** An answer as it arrives: its schema message, then the messages of each batch. */
  @SuppressWarnings("ArrayRecordComponent")
  public record Answer(byte[] header, Iterator<byte[]> messages) {
    public Schema schema() {
      return Ipc.readSchema(ByteBuffer.wrap(header));
    }

    public Iterator<Batch> batches() {
      Ipc.Header parsed = Ipc.readHeader(ByteBuffer.wrap(header));
      return Iterators.transform(messages, batch -> parsed.readBatch(ByteBuffer.wrap(batch)));
    }

    /** Gives each row as a function from a column's name to its value. */
    public void forEachRow(Consumer<Function<String, @Nullable Object>> action) {
      batches()
          .forEachRemaining(
              batch ->
                  IntStream.range(0, batch.rows())
                      .forEach(
                          row ->
                              action.accept(name -> requireNonNull(batch.find(name)).value(row))));
    }
  }

  private FlightCalls() {}

  public static Answer get(Client client, Map<String, @Nullable Object> query) {
    Ticket ticket = Ticket.newBuilder().setTicket(json(query)).build();
    Iterator<byte[]> messages =
        FlightFrames.receive(FlightServiceGrpc.newBlockingStub(client.channel()).doGet(ticket));
    return new Answer(messages.next(), messages);
  }

  public static FlightInfo info(Client client, Map<String, @Nullable Object> query) {
    var command =
        FlightDescriptor.newBuilder()
            .setType(FlightDescriptor.DescriptorType.CMD)
            .setCmd(json(query));
    return FlightServiceGrpc.newBlockingStub(client.channel()).getFlightInfo(command.build());
  }

  public static JsonNode act(Client client, String type, Map<String, @Nullable Object> body) {
    Action action = Action.newBuilder().setType(type).setBody(json(body)).build();
    Result result = FlightServiceGrpc.newBlockingStub(client.channel()).doAction(action).next();
    return JsonMapper.shared().readTree(result.getBody().newInput());
  }

  private static ByteString json(Map<String, @Nullable Object> command) {
    return ByteString.copyFrom(
        JsonMapper.shared().writeValueAsBytes(Maps.filterValues(command, Objects::nonNull)));
  }
}
