package dev.reelhouse.collections;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.filter.Filter;
import dev.reelhouse.filter.Filter.Operator;
import dev.reelhouse.filter.TextPattern;
import dev.reelhouse.filter.Values;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class WorkspaceTest {
  private static final IndexSettings SETTINGS = SearchTest.forVectors(Metric.COSINE);
  private static final List<Object> VALUES =
      List.of(
          0L,
          -0.0,
          1L,
          1.0,
          1.5,
          -1.5,
          -2L,
          (1L << 53) + 1,
          0x1p53,
          Long.MAX_VALUE,
          0x1p63,
          Long.MIN_VALUE,
          -1e300,
          "1",
          "",
          true,
          false);

  @TempDir Path scratch;
  private final Random random = new Random(11);

  @Test
  void agreesWithAModelAcrossVersions() throws IOException {
    Map<String, Row> model = new LinkedHashMap<>();
    Workspace builder =
        Workspace.forBuilding(folder(List.of()), SETTINGS, Workspace.MIN_HEAP_BYTES);
    Workspace server = Workspace.forServing(folder(List.of()), SETTINGS);
    List<Change> log = new ArrayList<>();
    int compacted = 0;
    for (int step = 1; step <= 120; step++) {
      List<Change> changes = Stream.generate(this::change).limit(6).toList();
      server.apply(log.size(), changes);
      log.addAll(changes);
      changes.forEach(change -> applyTo(model, change));
      if (step % 25 == 0) {
        builder.apply(compacted, log.subList(compacted, log.size()));
        compacted = log.size();
        List<Path> files = builder.commit();
        server.close();
        server = Workspace.forServing(folder(files), SETTINGS);
        Path next = folder(files);
        builder.close();
        builder = Workspace.forBuilding(next, SETTINGS, Workspace.MIN_HEAP_BYTES);
      }
      try (IndexSnapshot snapshot = server.snapshot()) {
        assertThat(rows(snapshot, Filter.all()).stream().map(WorkspaceTest::contents))
            .containsExactlyElementsOf(
                model.values().stream().map(WorkspaceTest::contents).toList());
        for (int i = 0; i < 20; i++) {
          Filter filter = filter(2);
          assertThat(rows(snapshot, filter).stream().map(Row::id))
              .as("%s", filter)
              .containsExactlyElementsOf(
                  model.values().stream().filter(row -> holds(filter, row)).map(Row::id).toList());
        }
      }
    }
    builder.close();
    server.close();
  }

  @Test
  void aSnapshotOutlivesItsWorkspace() throws IOException {
    Path folder = folder(List.of());
    IndexSnapshot snapshot;
    try (Workspace workspace = Workspace.forBuilding(folder, SETTINGS, Workspace.MIN_HEAP_BYTES)) {
      for (long i = 0; i < 9; i++) {
        workspace.add(new Row("r" + i, i, i % 3, null, "text", Map.of()));
      }
      workspace.remove(Row.inGroups(List.of(0L)));
      workspace.commit();
      snapshot = workspace.snapshot();
    }
    assertThat(folder).doesNotExist();
    assertThat(rows(snapshot, Row.inGroups(List.of(0L, 1L))).stream().map(Row::id))
        .containsExactly("r1", "r4", "r7");
    snapshot.close();
  }

  private Path folder(List<Path> files) throws IOException {
    Path folder = Files.createTempDirectory(scratch, "index");
    for (Path file : files) {
      Files.createLink(folder.resolve(file.getFileName()), file);
    }
    return folder;
  }

  private static List<Row> rows(IndexSnapshot snapshot, Filter filter) {
    return snapshot.scan(filter, 0, Long.MAX_VALUE, Projection.ALL).toList();
  }

  private static List<Object> contents(Row row) {
    return Arrays.asList(row.id(), Arrays.toString(row.vector()), row.document(), row.metadata());
  }

  private <T> T pick(List<T> items) {
    return items.get(random.nextInt(items.size()));
  }

  private String text(int length) {
    return Stream.generate(() -> pick(List.of("a", "A", "😀")))
        .limit(length)
        .collect(Collectors.joining());
  }

  private Change change() {
    Object value = random.nextInt(5) == 0 ? List.of(pick(VALUES), pick(VALUES)) : pick(VALUES);
    return new Change(
        pick(List.of(Change.Kind.values())),
        "id" + random.nextInt(60),
        random.nextBoolean() ? null : new float[] {random.nextInt(3), random.nextInt(3)},
        random.nextBoolean() ? null : text(random.nextInt(20)),
        Map.of(pick(List.of("a", "b")), Optional.of(value).filter(_ -> random.nextInt(6) > 0)));
  }

  private static void applyTo(Map<String, Row> model, Change change) {
    Row old = model.get(change.id());
    if (change.kind() == Change.Kind.DELETE) {
      model.remove(change.id());
    } else if (change.kind() != (old == null ? Change.Kind.UPDATE : Change.Kind.ADD)) {
      Map<String, Object> metadata = new HashMap<>(old == null ? Map.of() : old.metadata());
      change.metadata().keySet().forEach(metadata::remove);
      change.metadata().forEach((key, value) -> value.ifPresent(v -> metadata.put(key, v)));
      float[] vector = change.vector() != null || old == null ? change.vector() : old.vector();
      String text = change.document() != null || old == null ? change.document() : old.document();
      model.put(change.id(), new Row(change.id(), 0, 0, vector, text, metadata));
    }
  }

  private Filter filter(int depth) {
    String key = pick(List.of("a", "b"));
    Object value = pick(VALUES);
    return switch (random.nextInt(depth == 0 ? 5 : 8)) {
      case 0, 1 ->
          new Filter.Compare(
              key,
              value instanceof Number ? pick(List.of(Operator.values())) : Operator.EQUAL,
              value);
      case 2 -> new Filter.In(key, List.of(value, pick(VALUES)));
      case 3 -> new Filter.Has(key, value);
      case 4 ->
          new Filter.Matches(Row.DOCUMENT, new TextPattern.Substring(text(random.nextInt(7))));
      case 5 -> new Filter.NotTrue(filter(depth - 1));
      case 6 -> new Filter.And(List.of(filter(depth - 1), filter(depth - 1)));
      default -> new Filter.Or(List.of(filter(depth - 1), filter(depth - 1)));
    };
  }

  private static boolean holds(Filter filter, Row row) {
    return switch (filter) {
      case Filter.And(var parts) -> parts.stream().allMatch(part -> holds(part, row));
      case Filter.Or(var parts) -> parts.stream().anyMatch(part -> holds(part, row));
      case Filter.NotTrue(var part) -> !holds(part, row);
      case Filter.Compare(var key, var operator, var literal) ->
          compares(row.metadata().get(key), operator, literal);
      case Filter.In(var key, var literals) ->
          literals.stream().anyMatch(one -> compares(row.metadata().get(key), Operator.EQUAL, one));
      case Filter.Has(var key, var literal) ->
          row.metadata().get(key) instanceof List<?> items
              && items.stream().anyMatch(item -> compares(item, Operator.EQUAL, literal));
      case Filter.Matches(_, var pattern) ->
          row.document() != null && pattern.matches(row.document());
      default -> throw new AssertionError(filter);
    };
  }

  private static boolean compares(Object value, Operator operator, Object literal) {
    return (value instanceof Number && literal instanceof Number)
        ? operator.holds(Values.compare(value, literal))
        : literal.equals(value);
  }
}
