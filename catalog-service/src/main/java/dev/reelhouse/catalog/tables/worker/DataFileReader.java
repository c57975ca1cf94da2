package dev.reelhouse.catalog.tables.worker;

import dev.reelhouse.arrow.Batch;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.lance.FragmentMetadata;
import org.lance.file.LanceFileReader;

/** Reads a data file that no version names yet. */
final class DataFileReader {
  private DataFileReader() {}

  static void read(TableRef table, FragmentMetadata fragment, int batchRows, Consumer<Batch> sink)
      throws Exception {
    try (LanceFileReader file =
            open(table.uri() + "/data/" + FragmentReader.fileName(fragment), table);
        ArrowReader reader = file.readAll(null, null, batchRows)) {
      while (reader.loadNextBatch()) {
        sink.accept(NativeRows.copy(reader));
      }
    }
  }

  /** {@code LanceFileReader.open} does the same, and then fails on a schema with a dictionary. */
  private static LanceFileReader open(String uri, TableRef table) throws Exception {
    Method open = LanceFileReader.class.getDeclaredMethod("openNative", String.class, Map.class);
    var allocator = LanceFileReader.class.getDeclaredField("allocator");
    open.setAccessible(true);
    allocator.setAccessible(true);
    try {
      LanceFileReader reader = (LanceFileReader) open.invoke(null, uri, table.storageOptions());
      allocator.set(reader, NativeRows.ALLOCATOR);
      return reader;
    } catch (InvocationTargetException e) {
      throw e.getCause() instanceof Exception cause ? cause : e;
    }
  }
}
