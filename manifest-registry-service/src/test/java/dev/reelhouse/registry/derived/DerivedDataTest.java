package dev.reelhouse.registry.derived;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.registry.objects.ObjectCache;
import dev.reelhouse.rrd.rows.StoredLayer;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.stereotype.Component;

@Timeout(120)
class DerivedDataTest {
  private static final Map<Long, Integer> RUNS = new ConcurrentHashMap<>();

  private final TestRegistry registry = TestRegistry.first();
  private final DerivedData derived = registry.bean(DerivedData.class);
  private final Derivation kind = registry.bean(SegmentNames.class);
  private final DatasetHandle handle = TestRegistry.newDataset();

  /** The registry's component scan finds it. */
  @Component
  static final class SegmentNames implements Derivation {
    @Override
    public String kind() {
      return "names";
    }

    @Override
    public int version() {
      return 1;
    }

    @Override
    public boolean appliesTo(Layer layer) {
      return !layer.segmentId().equals("other");
    }

    @Override
    public byte[] derive(Layer layer, StoredLayer chunks) {
      RUNS.merge(layer.id(), 1, Integer::sum);
      if (layer.segmentId().equals("bad")) {
        throw ReelhouseException.damaged("It cannot be read");
      }
      return layer.segmentId().getBytes(UTF_8);
    }
  }

  @Test
  void eachLayerIsDerivedOnceAndNewOnesFollowUnasked() throws InterruptedException {
    List<String> names = IntStream.range(1000, 1300).mapToObj(String::valueOf).toList();
    register(names);
    register(List.of("other"));
    assertThat(read(layers())).isEqualTo(names);
    assertThat(read(layers())).isEqualTo(names);
    assertThat(layers().stream().filter(kind::appliesTo).map(layer -> RUNS.get(layer.id())))
        .containsOnly(1);

    register(List.of("late"));
    while (!derived.missing(kind, layers()).isEmpty()) {
      Thread.sleep(20);
    }
    assertThat(read(layers())).endsWith("late");
  }

  @Test
  void damagedDataIsMadeAgain() throws IOException {
    register(List.of("a", "b"));
    assertThat(read(layers())).containsExactly("a", "b");
    long id = layers().getFirst().id();
    DerivedSpan span = registry.bean(DerivedDataDao.class).find(kind, List.of(id)).get(id);
    Path file = registry.bean(ObjectCache.class).file(DerivedSpan.object(span.objectId()));

    Files.writeString(file, "RHDERV01xy");

    assertThat(read(layers())).containsExactly("a", "b");
  }

  @Test
  void aLayerThatCannotBeReadIsNamedAndFailsAlone() {
    register(List.of("a", "bad", "c"));

    assertThatThrownBy(() -> read(layers())).hasMessageContaining("Segment \"bad\"");
    assertThat(derived.missing(kind, layers())).extracting(Layer::segmentId).containsExactly("bad");
  }

  private void register(List<String> segments) {
    registry.register(
        handle,
        IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR,
        segments.stream()
            .map(id -> TestRegistry.source(TestRecordings.write(id, 1L, 1), "base"))
            .toList());
  }

  private List<Layer> layers() {
    return Snapshot.layersOf(
        registry.bean(Snapshots.class).current(DatasetRef.of(handle)).segments().values());
  }

  private List<String> read(List<Layer> layers) {
    List<String> texts = new ArrayList<>();
    derived.forEach(
        DatasetRef.of(handle).storageId(),
        kind,
        layers,
        (_, data) -> texts.add(UTF_8.decode(data).toString()));
    return texts;
  }
}
