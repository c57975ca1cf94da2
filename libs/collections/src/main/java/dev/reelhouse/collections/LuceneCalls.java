package dev.reelhouse.collections;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import org.apache.lucene.index.CorruptIndexException;
import org.apache.lucene.search.IndexSearcher;
import org.apache.lucene.util.IORunnable;
import org.apache.lucene.util.IOSupplier;

/** Calls Lucene, and turns its failures into ours. */
final class LuceneCalls {
  private LuceneCalls() {}

  static <T> T call(IOSupplier<T> work) {
    try {
      return work.get();
    } catch (IndexSearcher.TooManyClauses e) {
      throw new ReelhouseException(
          ErrorCode.LIMIT_EXCEEDED,
          "A search may have at most " + e.getMaxClauseCount() + " terms");
    } catch (IOException e) {
      throw new ReelhouseException(
          e instanceof CorruptIndexException ? ErrorCode.DAMAGED_DATA : ErrorCode.STORAGE_FAILURE,
          "Lucene reports: " + e.getMessage(),
          e);
    }
  }

  static void run(IORunnable work) {
    call(
        () -> {
          work.run();
          return true;
        });
  }
}
