package dev.reelhouse.registry.registration;

import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.Commits;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.LayerRows;
import dev.reelhouse.registry.tasks.PendingUnregistrations;
import dev.reelhouse.service.Handles;
import dev.reelhouse.tasks.Lease;
import dev.reelhouse.tasks.Task;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import org.springframework.stereotype.Component;

/** Ends a task that a registration left behind, in one commit with its layers. */
@Component
final class DeferredCommits {
  private final Commits commits;
  private final LayerRows rows;
  private final PendingUnregistrations unregistrations;

  DeferredCommits(Commits commits, LayerRows rows, PendingUnregistrations unregistrations) {
    this.commits = commits;
    this.rows = rows;
    this.unregistrations = unregistrations;
  }

  void commit(
      Lease lease, RegisterCall call, DuplicatePolicy duplicates, List<Candidate> candidates) {
    DatasetRef dataset = DatasetRef.of(call.getEntry());
    commits.commit(
        dataset,
        Registrar.TASK_KIND,
        draft -> {
          for (Candidate candidate : candidates) {
            if (isWithdrawn(lease, call, candidate)) {
              candidate.withdraw();
            }
          }
          Candidate.admit(candidates, new LayerRules(dataset, duplicates), draft);
          long failed = candidates.stream().filter(candidate -> candidate.failure != null).count();
          String message =
              candidates.stream()
                  .map(Candidate::message)
                  .filter(Objects::nonNull)
                  .distinct()
                  .collect(Collectors.joining("\n"));
          if (failed > 0 && failed < candidates.size()) {
            // The command line takes its totals from these words.
            message = "%d of %d segments failed.\n%s".formatted(failed, candidates.size(), message);
          }
          lease.end(
              failed > 0 ? Task.Status.FAILED : Task.Status.SUCCESS,
              message.isEmpty() ? null : message);
        });
  }

  /** Its place was unregistered, or went to a later layer that has since been taken away. */
  private boolean isWithdrawn(Lease lease, RegisterCall call, Candidate candidate) {
    String layer = candidate.source.layer();
    return !candidate.segmentId.isEmpty()
        && (unregistrations.covers(lease, candidate.segmentId, layer)
            || rows.lastRegisteredOfRemoved(
                    Handles.storageId(call.getEntry()),
                    call.getAcceptedAtRevision(),
                    candidate.segmentId,
                    layer)
                > call.getAcceptedAtNanos());
  }
}
