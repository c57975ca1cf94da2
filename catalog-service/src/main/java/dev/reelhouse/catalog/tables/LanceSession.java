package dev.reelhouse.catalog.tables;

import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.catalog.tables.worker.LanceReply;
import dev.reelhouse.catalog.tables.worker.TableRef;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.storage.Location;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;

/**
 * Calls to the Lance worker about one version of a table. It checks each file before the worker
 * reads it, and makes durable what the worker has written. One thread uses it.
 */
final class LanceSession {
  private final LanceSessions lance;
  private final StoredTable table;
  private final Map<String, Integer> written = new HashMap<>();

  /** For a foreign table it is 0, the newest, until the first call has opened a version. */
  private Manifests.Position position;

  private LanceReply.@Nullable Committing announced;
  private boolean checksFilesAnew;

  LanceSession(LanceSessions lance, StoredTable table, Manifests.Position position) {
    this.lance = lance;
    this.table = table;
    this.position = position;
  }

  StoredTable table() {
    return table;
  }

  Manifests.Position position() {
    return position;
  }

  /** The files that calls have written, with their checksums if the table is managed. */
  Map<String, Integer> writtenFiles() {
    return written;
  }

  /** Set once the worker has said that it is about to commit. */
  LanceReply.@Nullable Committing announcedCommit() {
    return announced;
  }

  Schema schema() {
    return table.head() instanceof StoredTable.Head head && head.version() == position.current()
        ? head.schema()
        : Ipc.readSchema(ByteBuffer.wrap(call(LanceCall.Describe::new, List.of())));
  }

  /** Passes on all rows, as IPC streams of one batch. */
  void scan(Consumer<byte[]> sink) {
    read(true, sink);
  }

  void verify() {
    checksFilesAnew = true;
    read(false, _ -> {});
  }

  /** Makes a call that does no harm if a crash makes it run twice. */
  <R> R call(Function<TableRef, LanceCall<R>> call, List<Batch> rows) {
    return lance.supervisor.run(table.location(), worker -> callOnce(worker, call, rows));
  }

  <R> R callOnce(LanceProcess worker, Function<TableRef, LanceCall<R>> call, List<Batch> rows) {
    return worker.call(call.apply(lance.reference(table, position)), rows, this::onStep);
  }

  void deleteWrittenFiles() {
    delete(Set.copyOf(written.keySet()));
  }

  /** Each group of fragments is a call, so credentials stay fresh and a crash repeats little. */
  private void read(boolean sendsRows, Consumer<byte[]> sink) {
    for (int group = 0, groups = 1; group < groups; group++) {
      Rpcs.checkNotCancelled();
      groups = readGroup(group, sendsRows, sink);
    }
  }

  private int readGroup(int group, boolean sendsRows, Consumer<byte[]> sink) {
    AtomicLong rowsSent = new AtomicLong();
    Consumer<LanceReply> progress =
        reply -> {
          if (reply instanceof LanceReply.RowBatch(byte[] stream)) {
            rowsSent.addAndGet(Ipc.read(ByteBuffer.wrap(stream)).rows());
            sink.accept(stream);
          } else {
            onStep(reply);
          }
        };
    Function<LanceProcess, Integer> rest =
        worker -> {
          TableRef at = lance.reference(table, position);
          return worker.call(
              new LanceCall.Scan(at, group, rowsSent.get(), sendsRows), List.of(), progress);
        };
    while (true) {
      try {
        return lance.supervisor.run(table.location(), rest);
      } catch (LanceProcess.Paused _) {
        Rpcs.checkNotCancelled();
      }
    }
  }

  private void onStep(LanceReply reply) {
    switch ((LanceReply.Step) reply) {
      case LanceReply.Opened(long version) -> {
        lance.manifests.checkTypes(table.location(), version);
        position = new Manifests.Position(version, version);
      }
      case LanceReply.Reading(Set<String> files) -> checkBeforeReading(files);
      case LanceReply.Written(Set<String> files) -> {
        for (String file : files) {
          Location location = table.location().resolve(file);
          written.put(file, table.isManaged() ? lance.checksums.ofNewFile(location) : 0);
        }
        TableFiles.sync(table.location(), files);
      }
      case LanceReply.Discarded(Set<String> files) -> delete(files);
      case LanceReply.Committing committing -> announced = committing;
    }
  }

  private void checkBeforeReading(Set<String> files) {
    if (!table.isManaged()) {
      files.forEach(file -> lance.roots.check(table.location().resolve(file)));
    }
    if (checksFilesAnew) {
      lance.checksums.checkAnew(table, files);
    } else if (table.isManaged()) {
      lance.checksums.check(table, files);
    }
  }

  private void delete(Set<String> files) {
    for (String file : files) {
      written.remove(file);
      lance.storage.delete(table.location().resolve(file));
    }
  }
}
