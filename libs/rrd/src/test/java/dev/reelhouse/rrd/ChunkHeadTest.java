package dev.reelhouse.rrd;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Maps;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.proto.logmsg.ArrowMsg;
import dev.reelhouse.rrd.index.ChunkIndex;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import java.nio.ByteBuffer;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ChunkHeadTest {
  @ParameterizedTest
  @ValueSource(strings = {"images.rrd", "uncompressed.rrd", "timelines.rrd", "legacy_027.rrd"})
  void anyStartOfAChunkGivesItsTimesOrNothing(String name) {
    Storage storage = new Storage();
    Location file = Location.parse(RrdFileTest.FIXTURES.resolve(name).toUri().toString());
    IndexedFile indexed = RrdFile.index(storage, file);
    IndexedStore store = indexed.stores().getFirst();
    ChunkIndex index = store.index();
    LayerFile layer = new LayerFile(indexed.locate(store));
    for (int number = 0; number < Math.min(10, index.chunkCount()); number++) {
      ArrowMsg message = layer.readMessages(storage, List.of(index.frame(number))).getFirst();
      Chunk whole = Chunk.decode(message);
      byte[] bytes = message.toByteArray();
      int plain = index.plainBytes(number);
      long likely = ChunkHead.likelyBytes(whole.rows(), index.timelines().size(), plain);
      int enough = (int) Math.min(likely, bytes.length);
      for (int length = enough; length >= 0; length -= 7) {
        ChunkHead head = ChunkHead.parse(ByteBuffer.wrap(bytes, 0, length).slice(), plain);
        if (head != null || length == enough) {
          assertThat(head.id()).isEqualTo(whole.id());
          assertThat(head.rowIds().values()).isEqualTo(whole.rowIds().values());
          assertThat(Maps.transformValues(head.times(), Column::values))
              .isEqualTo(Maps.transformValues(whole.times(), Column::values));
          assertThat(head.cells().keySet()).isEqualTo(whole.components().keySet());
        }
      }
    }
  }
}
