package dev.reelhouse.registry.search;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.registry.collections.CollectionVersions;
import dev.reelhouse.registry.collections.DatasetIndexes;
import dev.reelhouse.registry.collections.DatasetIndexes.View;
import dev.reelhouse.registry.collections.StoredCollection;
import dev.reelhouse.tasks.Lease;
import java.util.Collections;
import java.util.Map;
import org.springframework.stereotype.Component;

/** What the collections package needs of the indexes on datasets. */
@Component
final class IndexesAsCollections implements DatasetIndexes {
  private final CollectionVersions versions;
  private final IndexReaders readers;
  private final IndexProblems problems;
  private final IndexRewriter rewriter;

  IndexesAsCollections(
      CollectionVersions versions,
      IndexReaders readers,
      IndexProblems problems,
      IndexRewriter rewriter) {
    this.versions = versions;
    this.readers = readers;
    this.problems = problems;
    this.rewriter = rewriter;
  }

  @Override
  public View open(StoredCollection index) {
    return readers.view(index);
  }

  @Override
  public String warning(StoredCollection index) {
    // A new fork still has its source's problems, also those of layers that its readers may not
    // see.
    if (SearchIndexes.isNewFork(index)) {
      return "";
    }
    try {
      Map<Long, String> found = versions.retrying(index, problems::of);
      return found.isEmpty()
          ? ""
          : IndexProblems.warning(found.size(), Collections.min(found.values()));
    } catch (ReelhouseException e) {
      if (e.code() != ErrorCode.NOT_FOUND) {
        throw e;
      }
      // It was deleted after it was listed.
      return "";
    }
  }

  @Override
  public long buildHeapBytes(StoredCollection index) {
    return rewriter.heapBytes(index);
  }

  @Override
  public void buildGraphs(StoredCollection index, long heapBytes, Lease lease) {
    rewriter.buildGraphs(index, heapBytes, lease);
  }
}
