package dev.reelhouse.gateway.flight;

import com.google.common.collect.AbstractIterator;
import com.google.protobuf.ByteString;
import dev.reelhouse.arrow.IpcFrame;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.flight.FlightData;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;

/**
 * The IPC messages of a {@code do_put}. It fails, instead of ending, if the stream is not whole.
 *
 * <p>That a stream ended proves nothing: pyarrow ends it normally when an exception leaves {@code
 * with writer:}. The proof is a row count in the command, or a closing commit message.
 */
final class UploadStream extends AbstractIterator<byte[]> {
  private final Iterator<FlightData> messages;
  private final OptionalLong promisedRows;
  private final boolean needsProof;
  private long rows;
  private boolean committed;

  UploadStream(Iterator<FlightData> messages, Command command) {
    this.messages = messages;
    promisedRows =
        command.has("rows") ? OptionalLong.of(command.count("rows", 0)) : OptionalLong.empty();
    needsProof = command.flag("replace");
  }

  @Override
  protected byte @Nullable [] computeNext() {
    while (messages.hasNext()) {
      FlightData data = messages.next();
      boolean hasArrow = !data.getDataHeader().isEmpty();
      if (committed && hasArrow) {
        throw ReelhouseException.invalid(
            "The stream goes on after its commit message, so nothing was written");
      }
      committed |= isCommit(data.getAppMetadata());
      if (hasArrow) {
        var frame =
            new IpcFrame(
                data.getDataHeader().asReadOnlyByteBuffer(),
                data.getDataBody().asReadOnlyByteBuffer());
        rows += frame.rows();
        return IpcFrame.join(List.of(frame));
      }
    }
    checkWhole();
    return endOfData();
  }

  private void checkWhole() {
    if (promisedRows.isPresent() && promisedRows.getAsLong() != rows) {
      throw ReelhouseException.invalid(
          "The stream has %d rows, but 'rows' says %d, so nothing was written"
              .formatted(rows, promisedRows.getAsLong()));
    }
    if (needsProof && promisedRows.isEmpty() && !committed) {
      throw ReelhouseException.invalid(
          "Nothing was replaced: 'replace' needs proof that the stream is whole. Put its number of"
              + " 'rows' in the command, or end it with writer.write_metadata(b'{\"commit\": true}')");
    }
  }

  /** A client may send any other metadata, which means nothing here. */
  private static boolean isCommit(ByteString metadata) {
    try {
      return !metadata.isEmpty()
          && Command.JSON.readTree(metadata.newInput()).path("commit").booleanValue(false);
    } catch (JacksonException _) {
      return false;
    }
  }
}
