package dev.reelhouse.registry.erase;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Lists;
import dev.reelhouse.proto.cloud.DataSource;
import dev.reelhouse.proto.common.DataframePart;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.erase.EraseRequest;
import dev.reelhouse.proto.erase.ErasureJob;
import dev.reelhouse.proto.rows.ReadChangesCall;
import dev.reelhouse.proto.rows.RowsServiceGrpc;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Protos;
import dev.reelhouse.tasks.TaskState;
import dev.reelhouse.testing.Fixtures;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Erasures on one replica, between random commits, as another replica sees them. */
class ErasureModelTest {
  private final TestRegistry writer = TestRegistry.first();
  private final TestRegistry reader = TestRegistry.second();
  private final DatasetHandle handle = TestRegistry.newDataset();
  private final DatasetRef dataset = DatasetRef.of(handle);

  @Test
  void otherSegmentsKeepTheirRevisionsAndEvents() {
    Random random = new Random(18);
    List<String> alive = new ArrayList<>(List.of("a", "b", "c", "d", "e", "f"));
    register(alive, "base");
    for (int round = 0; round < 3; round++) {
      for (int commit = 0; commit < 4; commit++) {
        Collections.shuffle(alive, random);
        register(alive.subList(0, 1 + random.nextInt(alive.size())), "layer" + random.nextInt(2));
      }
      List<Set<String>> revisions = revisions();
      List<String> events = events();
      String gone = alive.removeLast();

      var request = EraseRequest.newBuilder().addSegmentIds(gone).build();
      ErasureJob job =
          writer.bean(ErasurePlanner.class).plan(dataset.storageId(), request).getJob();
      assertThat(writer.bean(EraseTask.class).erase(job).getRemainingList()).isEmpty();

      int before = revisions.getLast().size();
      revisions.forEach(places -> places.removeIf(place -> place.startsWith(gone + "/")));
      events.replaceAll(event -> event.contains(" " + gone + "/") ? "erased /" : event);
      events.addAll(Collections.nCopies(before - revisions.getLast().size(), "erased /"));
      revisions.add(revisions.getLast());
      assertThat(revisions()).isEqualTo(revisions);
      assertThat(events()).isEqualTo(events);
    }
  }

  private void register(List<String> segmentIds, String layer) {
    DataSource file = TestRegistry.source(Fixtures.path("scalars.rrd"), layer);
    writer
        .register(
            handle,
            IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE,
            segmentIds.stream()
                .map(id -> file.toBuilder().setSegmentId(Protos.segmentId(id)).build())
                .toList())
        .forEach(TaskState::checkSucceeded);
  }

  private List<Set<String>> revisions() {
    Snapshots snapshots = reader.bean(Snapshots.class);
    List<Set<String>> revisions = new ArrayList<>();
    for (long number = 1; number <= snapshots.current(dataset).revision(); number++) {
      revisions.add(
          Snapshot.layersOf(snapshots.at(dataset, number).segments().values()).stream()
              .map(layer -> layer.segmentId() + "/" + layer.name() + "/" + layer.id())
              .collect(Collectors.toCollection(HashSet::new)));
    }
    return revisions;
  }

  /** By id, from 1: the feed fails on a gap. */
  private List<String> events() {
    List<DataframePart> parts =
        Lists.newArrayList(
            RowsServiceGrpc.newBlockingStub(reader.bean(InternalChannels.class).registry())
                .readChanges(ReadChangesCall.newBuilder().setEntry(handle).build()));
    List<Object> kinds = TestRegistry.column(parts, "kind");
    List<Object> segments = TestRegistry.column(parts, "rerun_segment_id");
    List<Object> layers = TestRegistry.column(parts, "layer");
    return IntStream.range(0, kinds.size())
        .mapToObj(i -> kinds.get(i) + " " + segments.get(i) + "/" + layers.get(i))
        .collect(Collectors.toCollection(ArrayList::new));
  }
}
