package dev.reelhouse.catalog.tables.worker;

import com.google.common.cache.CacheBuilder;
import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.layout.StorageLayout;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ArrowReader;
import org.apache.arrow.vector.types.pojo.Schema;
import org.jspecify.annotations.Nullable;
import org.lance.CommitBuilder;
import org.lance.Dataset;
import org.lance.Fragment;
import org.lance.FragmentMetadata;
import org.lance.ReadOptions;
import org.lance.Session;
import org.lance.Transaction;
import org.lance.WriteParams.WriteMode;
import org.lance.fragment.DataFile;
import org.lance.fragment.DeletionFile;
import org.lance.fragment.DeletionFileType;
import org.lance.ipc.LanceScanner;
import org.lance.ipc.ScanOptions;
import org.lance.operation.Operation;
import org.lance.operation.Overwrite;
import org.lance.operation.Restore;
import org.lance.schema.LanceField;

/** A Lance dataset during one call. It moves on to each version that the call commits. */
final class OpenTable implements AutoCloseable {
  /** The version of Lance's file format in new tables: the first that holds maps. */
  private static final String FILE_FORMAT = "2.2";

  /** Names that cannot lead to a parent folder, however they are decoded. */
  private static final Pattern PLAIN_PATH = Pattern.compile("(?!.*\\.\\.)[^%]+");

  private static final long CACHE_BYTES = 64 << 20;
  private static final Session SESSION =
      Session.builder()
          .indexCacheSizeBytes(CACHE_BYTES)
          .metadataCacheSizeBytes(CACHE_BYTES)
          .build();

  /**
   * How a version stores its rows.
   *
   * @param fieldIds empty if they are the ones that Lance gives a new table
   */
  record StoredSchema(Schema schema, List<Integer> fieldIds) {
    static StoredSchema usual(Schema given) {
      return new StoredSchema(StorageLayout.USUAL.stored(given), List.of());
    }
  }

  /** By the URI and version of a managed table, which never name anything else. */
  private static final Map<String, StoredSchema> SCHEMAS =
      CacheBuilder.newBuilder().maximumSize(64).<String, StoredSchema>build().asMap();

  interface Attempt<T> {
    T run() throws Exception;
  }

  private final TableRef ref;
  private final WorkerConnection catalog;
  private Dataset dataset;
  private long version;
  private @Nullable List<FragmentMetadata> fragments;
  private @Nullable StoredSchema stored;
  private @Nullable Schema given;

  private OpenTable(TableRef ref, WorkerConnection catalog, Dataset dataset, long version) {
    this.ref = ref;
    this.catalog = catalog;
    this.dataset = dataset;
    this.version = version;
  }

  static long create(TableRef table, Schema given) throws IOException {
    try (Dataset created =
        NativeRows.lend(
            StorageLayout.USUAL.stored(given),
            List.of(),
            stream ->
                Dataset.write()
                    .allocator(NativeRows.ALLOCATOR)
                    .uri(table.uri())
                    .storageOptions(table.storageOptions())
                    .mode(WriteMode.CREATE)
                    .dataStorageVersion(FILE_FORMAT)
                    .stream(stream)
                    .execute())) {
      return created.version();
    }
  }

  static OpenTable open(TableRef ref, WorkerConnection catalog) {
    Dataset dataset = openDataset(ref);
    // Asking Lance takes as long as opening.
    long version = ref.version() == 0 ? dataset.version() : ref.version();
    OpenTable table = new OpenTable(ref, catalog, dataset, version);
    try {
      if (table.version() != ref.version()) {
        catalog.send(new LanceReply.Opened(table.version()));
      }
      if (!ref.isManaged()) {
        table.fragments().forEach(OpenTable::checkReadable);
      }
      return table;
    } catch (RuntimeException e) {
      table.close();
      throw e;
    }
  }

  private static Dataset openDataset(TableRef ref) {
    var options = new ReadOptions.Builder().setStorageOptions(ref.storageOptions());
    var opener = Dataset.open().allocator(NativeRows.ALLOCATOR).uri(ref.uri());
    if (ref.version() != 0) {
      options.setVersion(ref.version());
    }
    if (ref.isManaged()) {
      opener.session(SESSION);
    } else {
      // Someone else may replace a foreign table, so nothing of it is cached between calls.
      options.setIndexCacheSizeBytes(CACHE_BYTES).setMetadataCacheSizeBytes(CACHE_BYTES);
    }
    return opener.readOptions(options.build()).build();
  }

  static void checkReadable(FragmentMetadata fragment) {
    for (DataFile file : fragment.getFiles()) {
      if (file.getBaseId().isPresent() || !PLAIN_PATH.matcher(file.getPath()).matches()) {
        throw new ReelhouseException(
            ErrorCode.PERMISSION_DENIED, "A table must keep its data files in its own folder");
      }
      int major = file.getFileMajorVersion();
      if (major > 2 || (major == 2 && file.getFileMinorVersion() > 2)) {
        throw ReelhouseException.invalid(
            "This server's Lance reads file formats up to 2.2, not %d.%d"
                .formatted(major, file.getFileMinorVersion()));
      }
    }
  }

  /** The files that fragments consist of, relative to the table. */
  static Set<String> filesOf(List<FragmentMetadata> fragments) {
    Set<String> files = new HashSet<>();
    for (FragmentMetadata fragment : fragments) {
      fragment.getFiles().forEach(file -> files.add("data/" + file.getPath()));
      if (fragment.getDeletionFile() != null) {
        files.add(deletionFileOf(fragment));
      }
    }
    return files;
  }

  static String deletionFileOf(FragmentMetadata fragment) {
    DeletionFile deletions = fragment.getDeletionFile();
    return "_deletions/%d-%d-%s.%s"
        .formatted(
            fragment.getId(),
            deletions.getReadVersion(),
            Long.toUnsignedString(deletions.getId()),
            deletions.getFileType() == DeletionFileType.ARRAY ? "arrow" : "bin");
  }

  TableRef ref() {
    return ref;
  }

  WorkerConnection catalog() {
    return catalog;
  }

  Dataset dataset() {
    return dataset;
  }

  long version() {
    return version;
  }

  List<FragmentMetadata> fragments() {
    if (fragments == null) {
      fragments = dataset.getFragments().stream().map(Fragment::metadata).toList();
    }
    return fragments;
  }

  StoredSchema stored() throws Exception {
    if (stored == null) {
      stored = ref.isManaged() ? SCHEMAS.get(cacheKey()) : null;
    }
    if (stored == null) {
      stored = readSchema();
      remember(stored);
    }
    return stored;
  }

  /** The schema that clients see. */
  Schema givenSchema() throws Exception {
    if (given == null) {
      TableRef.PublishedHead head = ref.head();
      Schema known = head == null ? null : Ipc.readSchema(ByteBuffer.wrap(head.schema()));
      given =
          known != null && head != null && head.version() == version()
              ? known
              : StorageLayout.given(stored().schema(), known);
    }
    return given;
  }

  /** Refuses rows that were checked against another schema than the table has now. */
  void checkSchemaIs(byte[] expected) throws Exception {
    if (!Ipc.readSchema(ByteBuffer.wrap(expected)).equals(givenSchema())) {
      throw new ReelhouseException(
          ErrorCode.CONFLICT,
          "The table's schema changed during the write, so nothing was written");
    }
  }

  /** The same table at another version. */
  OpenTable at(long other) {
    return new OpenTable(ref, catalog, dataset.checkoutVersion(other), other);
  }

  /** Goes back past our own unacknowledged versions, since Lance would build on them. */
  void discardUnacknowledged() throws Exception {
    if (ref.newestVersion() > version()) {
      restore(this, CommitIds.next());
    }
  }

  /** Commits what {@code source} holds as the next version. */
  void restore(OpenTable source, String commitId) throws Exception {
    long restored = source.version();
    given = source.givenSchema();
    StoredSchema schema = source.stored();
    moveTo(dataset.checkoutVersion(Math.max(version(), ref.newestVersion())));
    checkIsNewest();
    commit(Restore.builder().version(restored).build(), commitId, schema);
  }

  /** Tells the catalog that the next commit is the call's last. */
  void announceCommit(Schema schema) {
    catalog.send(new LanceReply.Committing(version(), Ipc.writeSchema(schema)));
  }

  /** Commits a change of rows. */
  void commit(Operation operation, String commitId) throws Exception {
    Schema _ = givenSchema();
    commit(operation, commitId, stored());
  }

  /** Replaces every row, and the schema in which they are stored. */
  void overwrite(Schema schema, List<FragmentMetadata> replacements, String commitId)
      throws IOException {
    try (ArrowReader reader = new BatchStream(schema, List.of(), NativeRows.ALLOCATOR);
        ArrowSchema exported = ArrowSchema.allocateNew(NativeRows.ALLOCATOR)) {
      Data.exportSchema(
          NativeRows.ALLOCATOR, reader.getVectorSchemaRoot().getSchema(), reader, exported);
      // Lance's own export of the schema cannot describe a dictionary.
      Operation operation =
          new Overwrite(replacements, schema, null) {
            @Override
            public long exportSchema(BufferAllocator allocator) {
              return exported.memoryAddress();
            }
          };
      checkIsNewest();
      commit(operation, commitId, null);
    }
  }

  /**
   * Runs a write of rows. A managed table is first rewritten in a safe layout if it has none, and
   * again whenever the rows turn out to need a column's fallback layout.
   */
  <T> T inLayoutThatHolds(Attempt<T> write) throws Exception {
    if (!ref.isManaged()) {
      return write.run();
    }
    if (!StorageLayout.isSafe(stored().schema())) {
      rewriteAs(StoredSchema.usual(givenSchema()));
    }
    while (true) {
      try {
        return write.run();
      } catch (UnstorableRows e) {
        rewriteAs(e.fallback(stored().schema(), givenSchema()));
      }
    }
  }

  @Override
  public void close() {
    dataset.close();
  }

  private void rewriteAs(StoredSchema first) throws Exception {
    FragmentWriter.Output output =
        FragmentWriter.withFallbacks(
            first,
            givenSchema(),
            target -> {
              FragmentWriter writer = new FragmentWriter(this, target);
              FragmentReader.read(this, fragments(), writer::add);
              return writer.finish();
            });
    overwrite(output.schema().schema(), output.fragments(), CommitIds.next());
  }

  /** Lance lets an overwrite or a restore wipe out what another program has just committed. */
  private void checkIsNewest() {
    if (dataset.latestVersion() != version()) {
      throw new ReelhouseException(ErrorCode.CONFLICT, "Another program wrote to the table");
    }
  }

  /**
   * Gives Lance one attempt. When S3's reply to a commit is lost, Lance takes its own version for a
   * rival's, and a second attempt would add the same rows again.
   */
  private void commit(Operation operation, String commitId, @Nullable StoredSchema after) {
    long base = version();
    try (Transaction transaction =
        new Transaction.Builder().readVersion(base).uuid(commitId).operation(operation).build()) {
      moveTo(new CommitBuilder(dataset).maxRetries(1).skipAutoCleanup(true).execute(transaction));
    }
    // If another program got in between, the schema is read again.
    stored = version() == base + 1 ? after : null;
    if (stored != null) {
      remember(stored);
    }
  }

  private void moveTo(Dataset next) {
    dataset.close();
    dataset = next;
    version = next.version();
    fragments = null;
  }

  private void remember(StoredSchema schema) {
    if (ref.isManaged()) {
      SCHEMAS.put(cacheKey(), schema);
    }
  }

  private String cacheKey() {
    return version() + " " + ref.uri();
  }

  /** Lance's own ways to give a schema fail on a dictionary, so this takes an empty scan's. */
  private StoredSchema readSchema() throws Exception {
    try (LanceScanner scanner =
            dataset.newScan(new ScanOptions.Builder().fragmentIds(List.of()).build());
        ArrowReader reader = scanner.scanBatches()) {
      return new StoredSchema(NativeRows.copy(reader).schema(), readFieldIds());
    }
  }

  private List<Integer> readFieldIds() {
    List<Integer> ids = new ArrayList<>();
    try {
      addIds(dataset.getLanceSchema().fields(), ids);
    } catch (IllegalArgumentException e) {
      // The ids of a schema with a dictionary are unknown, and may differ in any other version.
      return List.of(-1, Long.hashCode(version()));
    }
    boolean defaults = IntStream.range(0, ids.size()).allMatch(i -> ids.get(i) == i);
    return defaults && ref.isManaged() ? List.of() : ids;
  }

  private static void addIds(List<LanceField> fields, List<Integer> ids) {
    for (LanceField field : fields) {
      ids.add(field.getId());
      addIds(field.getChildren(), ids);
    }
  }
}
