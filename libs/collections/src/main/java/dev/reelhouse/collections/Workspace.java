package dev.reelhouse.collections;

import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Workers;
import dev.reelhouse.filter.Filter;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.MergePolicy;
import org.apache.lucene.index.SegmentInfos;
import org.apache.lucene.index.SerialMergeScheduler;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.SearcherManager;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.FilterDirectory;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.store.NoLockFactory;
import org.apache.lucene.util.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * An index in a scratch folder, which starts empty or with links to the files of a stored version.
 * Files are memory-mapped and never changed: writes add new ones. Closing deletes the folder.
 *
 * <p>Threads may add rows and take snapshots at once. All other calls need one thread at a time.
 */
public final class Workspace implements AutoCloseable {
  private static final String FORMAT_KEY = "reelhouse.format";

  /**
   * With a segment's id, the key of its {@link UnreachableVectors} in a commit's user data. A
   * segment without that key is searched exactly and awaits a graph, whichever format its vectors
   * have.
   */
  private static final String GRAPH_KEY = "reelhouse.graph.1.";

  /** The heap that is enough for a workspace that builds no graph. */
  public static final long MIN_HEAP_BYTES = 32 << 20;

  private static final int MAX_BUFFER_MEGABYTES = 256;

  private final Path folder;
  private final IndexSettings settings;
  private final Analyzer analyzer;
  private final Documents documents;
  private final QueryTranslator queries;
  private final Directory directory;
  private final SegmentMerger merger;
  private final Map<String, UnreachableVectors> graphs = new ConcurrentHashMap<>();
  private final IndexWriter writer;
  private final SearcherManager searchers;

  /**
   * For making the next version: see {@link #commit}.
   *
   * @param heapBytes what it may use, to buffer new rows and then to build graphs
   */
  public static Workspace forBuilding(Path folder, IndexSettings settings, long heapBytes) {
    return LuceneCalls.call(() -> new Workspace(folder, settings, heapBytes, true));
  }

  /** For reading a version, with recent changes on top. It leaves the stored segments alone. */
  public static Workspace forServing(Path folder, IndexSettings settings) {
    return LuceneCalls.call(() -> new Workspace(folder, settings, MIN_HEAP_BYTES, false));
  }

  private Workspace(Path folder, IndexSettings settings, long heapBytes, boolean building)
      throws IOException {
    this.folder = folder;
    this.settings = settings;
    analyzer = settings.tokenizer().newAnalyzer();
    documents = new Documents(settings);
    queries = new QueryTranslator(settings, analyzer);
    directory = new ScratchDirectory(folder);
    if (DirectoryReader.indexExists(directory)) {
      Map<String, String> notes = SegmentInfos.readLatestCommit(directory).getUserData();
      String format = notes.get(FORMAT_KEY);
      if (!Documents.FORMAT.equals(format)) {
        throw new ReelhouseException(
            ErrorCode.UNSUPPORTED, "This release cannot read search index format " + format);
      }
      for (Map.Entry<String, String> note : notes.entrySet()) {
        if (note.getKey().startsWith(GRAPH_KEY)) {
          graphs.put(
              note.getKey().substring(GRAPH_KEY.length()),
              UnreachableVectors.decode(note.getValue()));
        }
      }
    }
    VectorCodec codec = new VectorCodec(settings);
    Set<String> stored = Set.of(directory.listAll());
    IndexWriterConfig config =
        new IndexWriterConfig(analyzer)
            .setCodec(codec)
            .setRAMBufferSizeMB(Math.clamp((heapBytes >> 20) / 2, 1, MAX_BUFFER_MEGABYTES))
            .setMergePolicy(
                MergePolicies.among(s -> !building && Collections.disjoint(stored, s.info.files())))
            .setMergeScheduler(new WaitingScheduler())
            .setMaxFullFlushMergeWaitMillis(0)
            .setCommitOnClose(false);
    writer = new IndexWriter(directory, config);
    merger =
        new SegmentMerger(
            writer, codec, settings.metric(), heapBytes / settings.graphBytesPerVector(), graphs);
    searchers = new SearcherManager(writer, null);
  }

  /** Adds a row whose id is new. It shows after the next {@link #commit}. */
  public void add(Row row) {
    LuceneCalls.call(() -> writer.addDocument(documents.of(row)));
  }

  /** Copies in the committed rows of another workspace, whose ids are new here. */
  public void addAll(Workspace other) {
    LuceneCalls.call(() -> writer.addIndexes(other.directory));
  }

  /** Removes the matching rows. It shows after the next {@link #commit}. */
  public void remove(Filter filter) {
    LuceneCalls.call(() -> writer.deleteDocuments(queries.filter(filter)));
  }

  /**
   * Applies changes in order, and shows them to new snapshots all at once.
   *
   * @param firstOrder the {@link Row#order} for a row that the first change inserts
   */
  public void apply(long firstOrder, List<Change> changes) {
    Map<String, Row> stored = new HashMap<>();
    try (IndexSnapshot snapshot = snapshot()) {
      Filter touched = Row.withIds(changes.stream().map(Change::id).toList());
      snapshot
          .scan(touched, 0, changes.size(), Projection.ALL)
          .forEach(row -> stored.put(row.id(), row));
    }
    Map<String, Optional<Row>> results = new LinkedHashMap<>();
    long order = firstOrder;
    for (Change change : changes) {
      Optional<Row> before =
          results.getOrDefault(change.id(), Optional.ofNullable(stored.get(change.id())));
      results.put(change.id(), change.applyTo(before, order++));
    }
    results.forEach((id, row) -> LuceneCalls.run(() -> replace(stored.get(id), row.orElse(null))));
    LuceneCalls.run(searchers::maybeRefreshBlocking);
  }

  private void replace(@Nullable Row before, @Nullable Row after) throws IOException {
    if (Objects.equals(before, after)) {
      return;
    }
    if (before != null) {
      writer.deleteDocuments(new Term(Documents.ID, before.id()));
    }
    if (after != null) {
      writer.addDocument(documents.of(after));
    }
  }

  /** How many vectors are searched without a graph, if they are enough for {@link #buildGraphs}. */
  public long awaitingGraph() {
    return LuceneCalls.call(merger::planner).awaiting();
  }

  /** Puts the vectors that lack a graph into one, on several cores. */
  public void buildGraphs(Runnable checkCancelled) {
    LuceneCalls.run(() -> merger.mergeIntoGraphs(merger.planner().due(), checkCancelled));
  }

  /** Merges into as few segments as the heap allows, which is the fastest to search. */
  public void optimize(Runnable checkCancelled) {
    LuceneCalls.run(() -> merger.mergeIntoGraphs(merger.planner().all(), checkCancelled));
  }

  /**
   * Makes a version, and returns its files. One with the name of a file that the folder started
   * with is that file. The caller makes the others durable.
   */
  public List<Path> commit() {
    return LuceneCalls.call(
        () -> {
          merger.mergeSmall();
          Map<String, String> notes = new HashMap<>(Map.of(FORMAT_KEY, Documents.FORMAT));
          for (String segment : merger.segmentIds()) {
            UnreachableVectors unreachable = graphs.get(segment);
            if (unreachable != null) {
              notes.put(GRAPH_KEY + segment, unreachable.encode());
            }
          }
          writer.setLiveCommitData(notes.entrySet());
          writer.commit();
          searchers.maybeRefreshBlocking();
          Collection<String> names = SegmentInfos.readLatestCommit(directory).files(true);
          return names.stream().sorted().map(folder::resolve).toList();
        });
  }

  public Path folder() {
    return folder;
  }

  public IndexSnapshot snapshot() {
    return new IndexSnapshot(LuceneCalls.call(searchers::acquire), settings, queries, graphs);
  }

  @Override
  public void close() {
    LuceneCalls.run(() -> IOUtils.close(searchers, writer, directory, () -> IOUtils.rm(folder)));
  }

  /** Merges on the caller's thread, which may hand parts of a merge to others. */
  private static final class WaitingScheduler extends SerialMergeScheduler {
    @Override
    public Executor getIntraMergeExecutor(MergePolicy.OneMerge merge) {
      return Workers.pool();
    }
  }

  /** Nothing in it has to survive a crash, so it neither locks nor syncs. */
  private static final class ScratchDirectory extends FilterDirectory {
    ScratchDirectory(Path folder) throws IOException {
      super(new MMapDirectory(folder, NoLockFactory.INSTANCE));
    }

    @Override
    public void sync(Collection<String> names) {}

    @Override
    public void syncMetaData() {}
  }
}
