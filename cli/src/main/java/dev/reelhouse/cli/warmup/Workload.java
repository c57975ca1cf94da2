package dev.reelhouse.cli.warmup;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.warmup.DatasetCalls.Plan;
import dev.reelhouse.cli.warmup.SampleRecordings.Shape;
import java.io.IOException;
import java.nio.file.Path;
import java.util.SplittableRandom;

/**
 * Calls like users', one at a time, on datasets and tables of their own.
 *
 * <p>The JVM compiles a method well only after thousands of calls, and leaves out the branches that
 * it has not seen taken. So small calls are many, and each round starts from new datasets.
 */
public final class Workload {
  private final SplittableRandom random = new SplittableRandom(0);
  private final SampleRecordings recordings;
  private final Runnable beforeEachStep;

  /** Writes its recordings into {@code folder}, which the server must allow. */
  public Workload(Path folder, Runnable beforeEachStep) throws IOException {
    this.beforeEachStep = beforeEachStep;
    recordings = new SampleRecordings(folder);
    recordings.write(beforeEachStep);
  }

  /** Takes about a second of CPU, once it is warm. */
  public void useDatasets(Client client) {
    try (DatasetCalls episodes = registered(client, Shape.EPISODES)) {
      for (Plan plan : Plan.values()) {
        repeat(2, () -> episodes.queryDataset(plan));
        repeat(2, () -> episodes.findChunks(plan));
      }
      repeat(10, episodes::describe);
      repeat(10, episodes::listSegments);
      repeat(20, episodes::openSegment);
      repeat(1, () -> episodes.fetch(episodes.findChunks(Plan.RANGE)));
      repeat(200, () -> episodes.fetch(episodes.queryDataset(Plan.SAMPLE)));
      repeat(200, () -> episodes.fetch(episodes.findChunks(Plan.SAMPLE)));
      repeat(10, () -> episodes.readBatch(SampleRecordings.JOINT));
      repeat(2, episodes::readSegment);
    }
    try (DatasetCalls one = registered(client, Shape.LONG)) {
      repeat(3, one::openSegment);
      repeat(1, () -> one.fetch(one.findChunks(Plan.EVERYTHING)));
    }
    try (DatasetCalls video = registered(client, Shape.LARGE_IMAGES)) {
      repeat(2, () -> video.fetch(video.queryDataset(Plan.EVERYTHING)));
    }
    try (DatasetCalls images = new DatasetCalls(client, Shape.SMALL_IMAGES, random)) {
      for (int number = 0; number < Shape.SMALL_IMAGES.segments; number++) {
        Path file = recordings.folder(Shape.SMALL_IMAGES).resolve(number + ".rrd");
        repeat(1, () -> images.register(file, false));
      }
      repeat(20, () -> images.readBatch(SampleRecordings.CAMERA));
      repeat(20, () -> images.readBatch(SampleRecordings.JOINT));
    }
    try (DatasetCalls signals = registered(client, Shape.SIGNALS)) {
      repeat(10, signals::find);
      repeat(2, signals::askAboutValues);
    }
  }

  public void useTables(Client client) {
    beforeEachStep.run();
    try (TableCalls table = new TableCalls(client, "t" + random.nextLong(Long.MAX_VALUE))) {
      repeat(1, () -> table.append(20_000));
      repeat(3, () -> table.append(500));
      repeat(2, () -> table.upsert(500));
      repeat(2, table::scan);
    }
  }

  /** Finds, reads and deletes entries, which is all that most calls ask of the catalog. */
  public void useEntries(Client client) {
    beforeEachStep.run();
    try (DatasetCalls empty = new DatasetCalls(client, Shape.EPISODES, random)) {
      repeat(50, empty::describe);
    }
  }

  private DatasetCalls registered(Client client, Shape shape) {
    beforeEachStep.run();
    DatasetCalls dataset = new DatasetCalls(client, shape, random);
    repeat(1, () -> dataset.register(recordings.folder(shape), true));
    repeat(1, dataset::describe);
    return dataset;
  }

  private void repeat(int times, Runnable step) {
    for (int i = 0; i < times; i++) {
      beforeEachStep.run();
      step.run();
    }
  }
}
