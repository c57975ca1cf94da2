package dev.reelhouse.rrd;

import com.google.common.collect.AbstractIterator;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.arrow.IpcFrame;
import dev.reelhouse.proto.flight.FlightData;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Arrow IPC messages inside Arrow Flight's. */
public final class FlightFrames {
  private FlightFrames() {}

  /** Sends each message of a stream, which the caller must not change afterwards. */
  public static void send(byte[] stream, Consumer<FlightData> replies) {
    for (IpcFrame frame : IpcFrame.split(stream)) {
      replies.accept(
          FlightData.newBuilder()
              .setDataHeader(UnsafeByteOperations.unsafeWrap(frame.header()))
              .setDataBody(UnsafeByteOperations.unsafeWrap(frame.body()))
              .build());
    }
  }

  /** Gives a reply's schema message, and then each batch with the dictionaries that it needs. */
  public static Iterator<byte[]> receive(Iterator<FlightData> messages) {
    Map<Long, IpcFrame> dictionaries = new HashMap<>();
    return new AbstractIterator<>() {
      @Override
      protected byte @Nullable [] computeNext() {
        while (messages.hasNext()) {
          FlightData data = messages.next();
          if (!data.getDataHeader().isEmpty()) {
            var frame =
                new IpcFrame(
                    data.getDataHeader().asReadOnlyByteBuffer(),
                    data.getDataBody().asReadOnlyByteBuffer());
            OptionalLong id = frame.dictionaryId();
            if (id.isEmpty()) {
              return IpcFrame.join(
                  Stream.concat(dictionaries.values().stream(), Stream.of(frame)).toList());
            }
            dictionaries.put(id.getAsLong(), frame);
            Frames.checkSize(
                dictionaries.values().stream().mapToLong(d -> d.body().remaining()).sum(),
                "A stream's set of dictionaries");
          }
        }
        return endOfData();
      }
    };
  }
}
