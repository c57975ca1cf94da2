package dev.reelhouse.registry.live;

import com.google.protobuf.ByteString;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.ConcurrencyClass;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import dev.reelhouse.tasks.TaskHandler;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.stereotype.Component;

/**
 * Looks after all streams, in rounds that go on while any is open or has parts. It ends the silent
 * ones, has parts compacted, and deletes those that have been replaced.
 */
@Component
@EnableConfigurationProperties(LiveSettings.class)
final class StreamUpkeep implements TaskHandler {
  private static final String KIND = "tend-streams";

  private final StreamRows streams;
  private final StreamCompaction compaction;
  private final StreamOutcomes outcomes;
  private final PartFiles files;
  private final Tasks tasks;
  private final LiveSettings settings;

  StreamUpkeep(
      StreamRows streams,
      StreamCompaction compaction,
      StreamOutcomes outcomes,
      PartFiles files,
      Tasks tasks,
      LiveSettings settings) {
    this.streams = streams;
    this.compaction = compaction;
    this.outcomes = outcomes;
    this.files = files;
    this.tasks = tasks;
    this.settings = settings;
  }

  @Override
  public String kind() {
    return KIND;
  }

  @Override
  public ConcurrencyClass concurrency() {
    return ConcurrencyClass.LIGHT;
  }

  /** Makes sure that a round is coming. Call it in the transaction that adds a part. */
  void schedule() {
    tasks.submit(
        0,
        Task.pending(KIND, "live streams", ByteString.EMPTY)
            .key(KIND)
            .after(settings.interval())
            .system());
  }

  @Override
  public void run(Lease lease) {
    if (!streams.areAnyInUse()) {
      return;
    }
    // First, so that a round which fails is not the last.
    schedule();
    for (StreamRows.LiveStream stream : streams.endSilent()) {
      String note = "The sender or its gateway fell silent. What had been stored by then is kept";
      outcomes.note(stream.dataset(), stream.segmentId(), Task.Status.SUCCESS, note);
    }
    compaction.submitDue();
    files.expire(settings.keepReplaced());
    streams.forgetOld();
  }
}
