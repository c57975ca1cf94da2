package dev.reelhouse.gateway.console;

import static java.util.Objects.requireNonNull;

import com.google.common.base.Ascii;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.proto.browse.DatasetOverview;
import dev.reelhouse.proto.common.DatasetHandle;
import dev.reelhouse.proto.registry.BrowseCall;
import dev.reelhouse.proto.registry.RegistryBrowseServiceGrpc;
import dev.reelhouse.proto.signals.SignalsCall;
import dev.reelhouse.proto.signals.SignalsServiceGrpc;
import dev.reelhouse.rrd.Dataframes;
import dev.reelhouse.service.InternalChannels;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.springframework.stereotype.Component;

/** A dataset's hours and its robots' tasks, from the answer of {@code stats --group-by}. */
@Component
final class Overviews {
  private static final int MAX_TASKS = 20;
  private static final int MAX_TASK_CHARS = 1000;

  /** The sum of hours is the same for any grouping, and this one makes few groups. */
  private static final String ANY_GROUPING = "rerun_layer_names";

  private final RegistryBrowseServiceGrpc.RegistryBrowseServiceBlockingStub browse;
  private final SignalsServiceGrpc.SignalsServiceBlockingStub signals;

  Overviews(InternalChannels channels) {
    browse = RegistryBrowseServiceGrpc.newBlockingStub(channels.registry());
    signals = SignalsServiceGrpc.newBlockingStub(channels.registry());
  }

  DatasetOverview of(DatasetHandle entry) {
    Optional<String> taskColumn =
        browse
            .listColumns(BrowseCall.newBuilder().setEntry(entry).build())
            .getSegmentColumnsList()
            .stream()
            .filter(name -> name.endsWith(":task"))
            .findFirst();
    SignalsCall.Builder call = SignalsCall.newBuilder().setEntry(entry);
    call.getGroupsBuilder().setGroupBy(taskColumn.orElse(ANY_GROUPING));
    DatasetOverview.Builder reply = DatasetOverview.newBuilder();
    List<DatasetOverview.Task> tasks = new ArrayList<>();
    for (var parts = signals.askSignals(call.build()); parts.hasNext(); ) {
      Batch groups = Dataframes.decode(parts.next());
      for (int row = 0; row < groups.rows(); row++) {
        if (requireNonNull(groups.find("hours")).value(row) instanceof Double hours) {
          reply.setHours(reply.getHours() + hours);
        }
        if (taskColumn.isPresent()
            && requireNonNull(groups.find("group")).value(row) instanceof String name) {
          tasks.add(
              DatasetOverview.Task.newBuilder()
                  .setName(Ascii.truncate(name, MAX_TASK_CHARS, "…"))
                  .setSegments((int) requireNonNull(groups.find("segments")).getLong(row))
                  .build());
        }
      }
    }
    tasks.sort(Comparator.comparingInt(DatasetOverview.Task::getSegments).reversed());
    return reply
        .setTaskColumn(taskColumn.orElse(""))
        .setTotalTasks(tasks.size())
        .addAllTasks(tasks.subList(0, Math.min(MAX_TASKS, tasks.size())))
        .build();
  }
}
