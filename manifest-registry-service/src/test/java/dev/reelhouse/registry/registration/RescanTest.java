package dev.reelhouse.registry.registration;

import static dev.reelhouse.proto.common.IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE;
import static dev.reelhouse.registry.TestRegistry.source;
import static java.nio.file.StandardCopyOption.REPLACE_EXISTING;
import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.TestRecordings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Draft;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.datasets.Snapshots;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.List;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a watch or {@code serve --dataset} does with a folder that it has seen before. */
class RescanTest {
  private final TestRegistry registry = TestRegistry.first();
  private final DatasetHandle dataset = TestRegistry.newDataset();
  private Path folder;
  private Path file;
  private long modified;

  @BeforeEach
  void registerOneFile() throws IOException {
    folder = Files.createTempDirectory(TestRegistry.ALLOWED, "rescan");
    file = folder.resolve("a.rrd");
    rewrite(1);
    assertThat(rescan()).hasSize(1);
  }

  @Test
  void anUnregisteredSegmentStaysOutUntilItsContentChanges() throws IOException {
    change(Draft::remove);
    assertThat(rescan()).isEmpty();
    touch();
    assertThat(rescan()).isEmpty();
    file = Files.move(file, folder.resolve("renamed.rrd"));
    assertThat(rescan()).isEmpty();
    assertThat(snapshot().segments()).isEmpty();

    rewrite(2);
    assertThat(rescan()).hasSize(1);
    assertThat(snapshot().segments()).containsOnlyKeys("a");
  }

  @Test
  void anUnregisteredSegmentReturnsWhenItIsAskedForAndIsThenFollowedAgain() throws IOException {
    change(Draft::remove);
    overwrite(file, "base");
    String tag = base().file().etag();
    touch();
    rescan();
    assertThat(base().file().etag()).isNotEqualTo(tag);
  }

  @Test
  void aReplacementFromElsewhereStays() throws IOException {
    overwrite(TestRecordings.write("a", 2L), "base");
    long replacement = base().id();
    rescan();
    touch();
    rescan();
    assertThat(base().id()).isEqualTo(replacement);
  }

  @Test
  void aFileThatWasPrunedOrRolledBackIsTakenAgain() throws IOException {
    long first = base().file().fingerprint();
    change(Draft::removeMissing);
    assertThat(rescan()).hasSize(1);

    byte[] backup = Files.readAllBytes(file);
    rewrite(2);
    rescan();
    assertThat(base().file().fingerprint()).isNotEqualTo(first);
    Files.write(file, backup);
    touch();
    rescan();
    assertThat(base().file().fingerprint()).isEqualTo(first);
  }

  @Test
  void unchangedContentKeepsItsRankAndNewContentComesLast() throws IOException {
    overwrite(TestRecordings.write("a", 2L), "fix");
    touch();
    assertThat(rescan()).hasSize(1);
    overwrite(file, "base");
    overwrite(Files.copy(file, folder.resolve("copy")), "base");
    assertThat(snapshot().segment("a").layers()).map(Layer::name).containsExactly("base", "fix");

    rewrite(3);
    rescan();
    assertThat(snapshot().segment("a").layers()).map(Layer::name).containsExactly("fix", "base");
  }

  private void rewrite(long score) throws IOException {
    Files.move(TestRecordings.write("a", score), file, REPLACE_EXISTING);
    touch();
  }

  private void touch() throws IOException {
    Files.setLastModifiedTime(file, FileTime.fromMillis(modified += 10_000));
  }

  private List<Registrar.Result> rescan() {
    return registry
        .bean(Registrar.class)
        .register(
            RegisterCall.newBuilder()
                .setEntry(dataset)
                .setOnDuplicate(IF_DUPLICATE_BEHAVIOR_OVERWRITE)
                .setSkipUnchanged(true)
                .addDataSources(source(folder, "").toBuilder().setPrefix(true))
                .build());
  }

  private void overwrite(Path path, String layer) {
    registry.register(dataset, IF_DUPLICATE_BEHAVIOR_OVERWRITE, List.of(source(path, layer)));
  }

  private void change(BiConsumer<Draft, Layer> edit) {
    Layer layer = base();
    registry
        .bean(Commits.class)
        .commit(DatasetRef.of(dataset), "unregister", draft -> edit.accept(draft, layer));
  }

  private Layer base() {
    return snapshot().layer("a", Layer.BASE);
  }

  private Snapshot snapshot() {
    return registry.bean(Snapshots.class).current(DatasetRef.of(dataset));
  }
}
