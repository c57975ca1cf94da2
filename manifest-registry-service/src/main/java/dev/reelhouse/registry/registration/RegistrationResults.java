package dev.reelhouse.registry.registration;

import dev.reelhouse.arrow.BatchBuilder;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.proto.cloud.RegisterWithDatasetResponse;
import dev.reelhouse.rrd.Dataframes;
import java.util.List;
import java.util.stream.Stream;
import org.apache.arrow.vector.types.pojo.Schema;

/** The table that answers a registration. */
public final class RegistrationResults {
  private static final Schema RESULTS =
      new Schema(
          Stream.of(
                  "rerun_segment_id",
                  "rerun_segment_layer",
                  "rerun_segment_type",
                  "rerun_storage_url",
                  "rerun_task_id")
              .map(name -> Fields.required(name, Fields.UTF8))
              .toList());

  private RegistrationResults() {}

  public static RegisterWithDatasetResponse encode(List<Registrar.Result> results) {
    BatchBuilder rows = new BatchBuilder(RESULTS);
    for (Registrar.Result result : results) {
      rows.addRow(result.segmentId(), result.layer(), "rrd", result.url(), result.task().id());
    }
    return RegisterWithDatasetResponse.newBuilder()
        .setData(Dataframes.encode(rows.build()))
        .build();
  }
}
