package dev.reelhouse.cli.rows;

import static java.util.Objects.requireNonNull;

import dev.reelhouse.cli.client.Client;
import dev.reelhouse.cli.client.ClientOptions;
import dev.reelhouse.cli.client.FlightCalls;
import dev.reelhouse.cli.output.Output;
import java.time.Instant;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SortedMap;
import java.util.SortedSet;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Sums a dataset's statistics over its segments. */
@Command(
    name = "stats",
    description =
        "Show each entity's components, times, rows and bytes, or its values' statistics.",
    footer = {
      "  reelhouse stats droid",
      "  reelhouse stats droid --segment ep1 --entity '/arm/**'",
      "  reelhouse stats droid --values --lerobot stats.json",
      "  reelhouse stats droid --group-by property:episode:task"
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields.
public final class StatsCommand implements Runnable {
  private static final List<String> EVERYTHING = List.of("/**", "/__properties/**");

  @Mixin ReadOptions read;
  @Mixin ValueStatsOptions values;
  @Mixin ClientOptions options;

  /** The totals have no entity. A temporal row without a timeline counts each row once. */
  private record Key(@Nullable String entity, boolean isStatic, @Nullable String timeline) {
    static final Comparator<Key> ORDER =
        Comparator.comparing(Key::entity, Comparator.nullsLast(String::compareTo))
            .thenComparing(key -> !key.isStatic)
            .thenComparing(Key::timeline, Comparator.nullsFirst(String::compareTo));
  }

  private static final class Sums {
    final Map<String, Long> numbers = new HashMap<>();
    final SortedSet<String> components = new TreeSet<>();
    boolean isTimestamp;

    void add(Function<String, @Nullable Object> row) {
      for (String name : List.of("chunks", "rows", "bytes", "stored_bytes", "start", "end")) {
        if (row.apply(name) instanceof Long value) {
          numbers.merge(
              name,
              value,
              name.equals("start") ? Math::min : name.equals("end") ? Math::max : Long::sum);
        }
      }
    }

    @Nullable Object time(String name) {
      Long time = numbers.get(name);
      return time != null && isTimestamp ? Instant.EPOCH.plusNanos(time) : time;
    }
  }

  @Override
  public void run() {
    if (values.areChosen()) {
      values.run(read, options);
      return;
    }
    SortedMap<Key, Sums> sums = new TreeMap<>(Key.ORDER);
    sums.put(new Key(null, true, null), new Sums());
    sums.put(new Key(null, false, null), new Sums());
    try (Client client = options.connect()) {
      Map<String, @Nullable Object> query = read.command("op", "totals");
      query.putIfAbsent("entities", EVERYTHING);
      FlightCalls.get(client, query).forEachRow(row -> add(row, sums));
    }
    Output output = options.output();
    // For people, an entity's timelines say enough.
    output.table(
        sums.entrySet().stream()
            .filter(
                entry ->
                    output.isJson()
                        || entry.getKey().entity == null
                        || entry.getKey().isStatic
                        || entry.getKey().timeline != null)
            .map(entry -> describe(entry.getKey(), entry.getValue()))
            .toList());
  }

  private static void add(Function<String, @Nullable Object> row, Map<Key, Sums> sums) {
    boolean isStatic = Objects.equals(row.apply("is_static"), true);
    Key key = new Key((String) row.apply("entity_path"), isStatic, (String) row.apply("timeline"));
    Sums own = sums.computeIfAbsent(key, _ -> new Sums());
    own.add(row);
    own.isTimestamp = Objects.equals(row.apply("timeline_kind"), "timestamp");
    ((List<?>) requireNonNull(row.apply("components")))
        .forEach(name -> own.components.add(String.valueOf(name)));
    if (key.timeline == null) {
      requireNonNull(sums.get(new Key(null, isStatic, null))).add(row);
    }
  }

  private static Map<String, @Nullable Object> describe(Key key, Sums sums) {
    return Output.row(
        "entity",
        key.entity == null ? "total" : key.entity,
        "data",
        key.isStatic ? "static" : "temporal",
        "timeline",
        key.timeline,
        "start",
        sums.time("start"),
        "end",
        sums.time("end"),
        "chunks",
        sums.numbers.getOrDefault("chunks", 0L),
        "rows",
        sums.numbers.getOrDefault("rows", 0L),
        "bytes",
        new Output.Bytes(sums.numbers.getOrDefault("bytes", 0L)),
        "stored_bytes",
        new Output.Bytes(sums.numbers.getOrDefault("stored_bytes", 0L)),
        "components",
        List.copyOf(sums.components));
  }
}
