package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.StorageLayout;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.vector.types.pojo.Schema;
import org.lance.FragmentMetadata;
import org.lance.operation.Append;

/** Appends and overwrites. */
final class Inserts {
  private Inserts() {}

  static LanceCall.StagedFiles stage(OpenTable table, LanceCall.Stage call, List<Batch> rows)
      throws Exception {
    Schema given = Ipc.readSchema(ByteBuffer.wrap(call.schema()));
    OpenTable.StoredSchema target;
    if (call.overwrites()) {
      target = overwriteTarget(table, given);
    } else {
      table.checkSchemaIs(call.schema());
      boolean usable = !table.ref().isManaged() || StorageLayout.isSafe(table.stored().schema());
      target = usable ? table.stored() : OpenTable.StoredSchema.usual(given);
    }
    // If this takes a fallback layout, the commit finds out whether the table can follow.
    FragmentWriter.Output output =
        FragmentWriter.withFallbacks(target, given, each -> write(table, each, List.of(), rows));
    return new LanceCall.StagedFiles(
        output.fragments(), Ipc.writeSchema(output.schema().schema()), output.schema().fieldIds());
  }

  static long commit(OpenTable table, LanceCall.Insert call, List<Batch> rows) throws Exception {
    table.discardUnacknowledged();
    if (call.overwrites()) {
      overwrite(table, call, rows);
    } else {
      table.checkSchemaIs(call.schema());
      FragmentCompaction.mergeTail(table);
      List<FragmentMetadata> fragments =
          table.inLayoutThatHolds(() -> write(table, table.stored(), call.staged(), rows));
      table.announceCommit(table.givenSchema());
      table.commit(Append.builder().fragments(fragments).build(), call.commitId());
    }
    return table.version();
  }

  private static void overwrite(OpenTable table, LanceCall.Insert call, List<Batch> rows)
      throws Exception {
    Schema given = Ipc.readSchema(ByteBuffer.wrap(call.schema()));
    FragmentWriter.Output output =
        FragmentWriter.withFallbacks(
            overwriteTarget(table, given), given, each -> write(table, each, call.staged(), rows));
    table.announceCommit(given);
    table.overwrite(output.schema().schema(), output.fragments(), call.commitId());
  }

  /** A foreign table keeps its owner's types for as long as it keeps its columns. */
  private static OpenTable.StoredSchema overwriteTarget(OpenTable table, Schema given)
      throws Exception {
    return !table.ref().isManaged() && given.equals(table.givenSchema())
        ? new OpenTable.StoredSchema(table.stored().schema(), List.of())
        : OpenTable.StoredSchema.usual(given);
  }

  /** All rows as fragments of {@code target}. Staged files of another schema are written again. */
  private static List<FragmentMetadata> write(
      OpenTable table,
      OpenTable.StoredSchema target,
      List<LanceCall.StagedFiles> staged,
      List<Batch> rows)
      throws Exception {
    List<FragmentMetadata> fragments = new ArrayList<>();
    for (LanceCall.StagedFiles files : staged) {
      fragments.addAll(fit(files, target) ? files.fragments() : rewrite(table, files, target));
    }
    FragmentWriter writer = new FragmentWriter(table, target);
    rows.forEach(writer::add);
    fragments.addAll(writer.finish());
    return fragments;
  }

  private static boolean fit(LanceCall.StagedFiles files, OpenTable.StoredSchema target) {
    Schema staged = Ipc.readSchema(ByteBuffer.wrap(files.schema()));
    return files.fieldIds().equals(target.fieldIds())
        && StorageLayout.sameBuffers(staged, target.schema());
  }

  private static List<FragmentMetadata> rewrite(
      OpenTable table, LanceCall.StagedFiles files, OpenTable.StoredSchema target)
      throws Exception {
    FragmentWriter writer = new FragmentWriter(table, target);
    for (FragmentMetadata fragment : files.fragments()) {
      long rowBytes = FragmentWriter.MAX_BYTES / fragment.getPhysicalRows();
      DataFileReader.read(table.ref(), fragment, FragmentReader.batchRows(rowBytes), writer::add);
    }
    return writer.finish();
  }
}
