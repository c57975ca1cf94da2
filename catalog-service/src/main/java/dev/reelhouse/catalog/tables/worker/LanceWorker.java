package dev.reelhouse.catalog.tables.worker;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.common.base.Throwables;
import dev.reelhouse.arrow.Batch;
import dev.reelhouse.arrow.Column;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.arrow.c.jni.JniWrapper;
import org.lance.JniLoader;

/**
 * The main class of the child process. It answers one call for each connection to a Unix socket,
 * and ends when its standard input does.
 */
public final class LanceWorker {
  /** The line on standard output once calls are taken. */
  public static final String READY = "ready";

  /** Starts the line that says why this machine cannot run Lance. */
  public static final String UNSUPPORTED = "unsupported: ";

  private LanceWorker() {}

  /** Takes the socket's path. The temporary folder must be the worker's own. */
  public static void main(String[] arguments) throws IOException {
    Path folder = Path.of(System.getProperty("java.io.tmpdir"));
    // Unpacking the library takes one core for most of a second.
    Workers.pool().execute(LanceWorker::loadArrow);
    try {
      loadLibrary();
    } catch (LinkageError e) {
      System.out.println(UNSUPPORTED + Throwables.getRootCause(e).getMessage());
      return;
    }
    // The libraries were unpacked to be loaded. Without a name they go when the process does.
    try (DirectoryStream<Path> unpacked = Files.newDirectoryStream(folder)) {
      for (Path library : unpacked) {
        Files.delete(library);
      }
    }
    ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    server.bind(UnixDomainSocketAddress.of(arguments[0]), 1024);
    Workers.pool().execute(() -> accept(server));
    System.out.println(READY);
    System.in.transferTo(OutputStream.nullOutputStream());
    Runtime.getRuntime().halt(0);
  }

  private static void loadLibrary() throws IOException {
    Path processors = Path.of("/proc/cpuinfo");
    if (System.getProperty("os.arch").equals("amd64")
        && Files.exists(processors)
        && !Files.readString(processors, ISO_8859_1).contains(" avx2")) {
      throw new LinkageError("the processor lacks the AVX2 instructions");
    }
    JniLoader.ensureLoaded();
    JniWrapper _ = JniWrapper.get();
  }

  /** Moves a batch into native memory and back, which needs no library but many classes. */
  private static void loadArrow() {
    Column ids = Column.ofLongs(Fields.optional("id", Fields.INT64), new long[] {1}, null);
    Batch batch = Batch.of(1, List.of(ids));
    try (var reader = new BatchStream(batch.schema(), List.of(batch), NativeRows.ALLOCATOR)) {
      while (reader.loadNextBatch()) {
        var _ = NativeRows.copy(reader);
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void accept(ServerSocketChannel server) {
    try {
      while (true) {
        SocketChannel socket = server.accept();
        Workers.pool().execute(() -> answer(socket));
      }
    } catch (IOException e) {
      System.err.println("Cannot accept calls: " + e);
      Runtime.getRuntime().halt(1);
    }
  }

  private static void answer(SocketChannel socket) {
    try (socket) {
      WorkerConnection catalog = new WorkerConnection(socket);
      LanceReply reply;
      try {
        List<Batch> rows = new ArrayList<>();
        reply = new LanceReply.Returned(run(catalog.receiveCall(rows), rows, catalog));
      } catch (Exception | LinkageError | StackOverflowError | AssertionError e) {
        ReelhouseException failure = LanceErrors.translate(e);
        reply = new LanceReply.Failed(failure.code(), failure.getMessage());
      }
      catalog.send(reply);
    } catch (IOException | ReelhouseException _) {
      // The catalog has hung up, so nobody is left to tell.
    }
  }

  private static Object run(LanceCall<?> call, List<Batch> rows, WorkerConnection catalog)
      throws Exception {
    if (call instanceof LanceCall.Create(TableRef table, byte[] schema)) {
      return OpenTable.create(table, Ipc.readSchema(ByteBuffer.wrap(schema)));
    }
    try (OpenTable table = OpenTable.open(call.table(), catalog)) {
      return switch (call) {
        case LanceCall.Create _ -> throw new AssertionError();
        case LanceCall.Describe _ -> Ipc.writeSchema(table.givenSchema());
        case LanceCall.Scan scan -> GroupScan.run(table, scan);
        case LanceCall.Stage stage -> Inserts.stage(table, stage, rows);
        case LanceCall.Insert insert -> Inserts.commit(table, insert, rows);
        case LanceCall.Merge merge -> KeyMerge.commit(table, merge, rows);
        case LanceCall.PlanCompaction _ -> FragmentCompaction.plan(table);
        case LanceCall.Compact compact -> FragmentCompaction.compact(table, compact.fragmentIds());
        case LanceCall.Replace replace -> FragmentCompaction.commit(table, replace);
        case LanceCall.RestoreVersion restore -> KeptVersions.restore(table, restore);
        case LanceCall.ListVersions _ -> KeptVersions.list(table);
        case LanceCall.RemoveVersions remove -> KeptVersions.remove(table, remove.cutoff());
      };
    }
  }
}
