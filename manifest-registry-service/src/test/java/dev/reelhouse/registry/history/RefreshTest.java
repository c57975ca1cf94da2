package dev.reelhouse.registry.history;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_ERROR;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.RefreshCall;
import dev.reelhouse.proto.versions.RefreshReport;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Snapshots;
import dev.reelhouse.service.Protos;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RefreshTest {
  private final TestRegistry registry = TestRegistry.first();
  private final DatasetHandle dataset = TestRegistry.newDataset();

  @Test
  void aRefreshInPartsMakesOneRevisionAndOneReport() throws IOException {
    List<Path> files =
        IntStream.range(0, 3).mapToObj(i -> TestRecordings.write("r", 1L, i)).toList();
    registry.register(
        dataset,
        IF_DUPLICATE_BEHAVIOR_ERROR,
        IntStream.range(0, 3300)
            .mapToObj(
                i ->
                    TestRegistry.source(files.get(i % 3), "base").toBuilder()
                        .setSegmentId(Protos.segmentId("s" + i))
                        .build())
            .toList());
    long before = registry.bean(Snapshots.class).current(DatasetRef.of(dataset)).revision();
    Files.setLastModifiedTime(files.get(0), FileTime.fromMillis(1000));
    Files.delete(files.get(1));

    RefreshReport report = refresh();
    assertThat(List.of(report.getRefreshed(), report.getUnchanged(), report.getRefused()))
        .allMatch(count -> count == 1100);
    assertThat(report.getRevision()).isEqualTo(before + 1);
    assertThat(report.getProblemsList())
        .hasSize(Refresher.MAX_PROBLEMS)
        .isSorted()
        .allMatch(problem -> problem.contains(files.get(1).getFileName().toString()));
    assertThat(refresh().getUnchanged()).isEqualTo(2200);
  }

  private RefreshReport refresh() {
    return registry
        .bean(RefreshTask.class)
        .refresh(RefreshCall.newBuilder().setEntry(dataset).build());
  }
}
