package dev.reelhouse.registry.erase;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.primitives.Bytes;
import com.google.common.primitives.Longs;
import com.google.common.util.concurrent.Uninterruptibles;
import dev.reelhouse.registry.datasets.HistoryEdits;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.registry.upkeep.ObjectPurge;
import dev.reelhouse.service.Rpcs;
import java.sql.ResultSet;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;

/** Takes erased segments out of the texts that name them: those of tasks, watches and forks. */
@Component
final class Mentions {
  private static final String ERASED = "(erased)";
  private static final Duration POLL = Duration.ofMillis(100);
  private static final Pattern QUOTED = Pattern.compile("'((?:[^']|'')+)'|\"([^\"]+)\"");

  /** Deleted datasets count, as it may no longer be known whose forks they were. */
  private static final String IN_FAMILY =
      """
      (dataset_id = ANY (:family)
        OR dataset_id IN (SELECT id FROM registry.datasets WHERE dropped_at IS NOT NULL))
      """;

  private final JdbcClient jdbc;
  private final HistoryEdits history;

  Mentions(JdbcClient jdbc, HistoryEdits history) {
    this.jdbc = jdbc;
    this.history = history;
  }

  /**
   * Blanks the texts in forks' filters that are an erased id, or are in the properties of the
   * erased layers alone. Call it in the transaction that has just deleted those.
   */
  void redactFilters(Set<Long> family, Collection<String> segmentIds, List<Layer> erased) {
    Predicate<String> isTheirs =
        text ->
            segmentIds.contains(text)
                || (erased.stream().anyMatch(layer -> contains(layer.properties().messages(), text))
                    && !isInProperties(family, text));
    jdbc.sql("SELECT dataset_id, filter FROM registry.forks WHERE dataset_id = ANY (?)")
        .param(Longs.toArray(family))
        .query((row, _) -> Map.entry(row.getLong("dataset_id"), row.getString("filter")))
        .list()
        .forEach(
            fork -> {
              String redacted =
                  QUOTED
                      .matcher(fork.getValue())
                      .replaceAll(
                          quoted -> {
                            String text =
                                Objects.requireNonNullElse(quoted.group(1), quoted.group(2));
                            return Matcher.quoteReplacement(
                                isTheirs.test(text.replace("''", "'"))
                                    ? "'" + ERASED + "'"
                                    : quoted.group());
                          });
              history.replaceForkFilter(fork.getKey(), redacted);
            });
  }

  /**
   * Waits for the datasets' tasks that may have read the segments before they were closed, and for
   * those that name them. Any that starts later finds the tombstones.
   */
  void awaitTasks(Set<Long> family, Collection<String> names) {
    List<String> running = new ArrayList<>();
    List<String> naming = new ArrayList<>();
    jdbc.sql(
            """
            SELECT id, id || ' ' || attempts AS attempt, lease_until > now() AS running, system,
              subject, payload
            FROM registry.tasks
            WHERE status = 'pending' AND dataset_id = ANY (?) AND mutex IS DISTINCT FROM ?
            """)
        .params(Longs.toArray(family), ObjectPurge.MUTEX)
        .query(
            (ResultSet row) -> {
              if (!row.getBoolean("system")
                  && (names(row.getString("subject"), names)
                      || names(row.getBytes("payload"), names))) {
                naming.add(row.getString("id"));
              } else if (row.getBoolean("running")) {
                running.add(row.getString("attempt"));
              }
            });
    while (jdbc.sql(
            """
            SELECT FROM registry.tasks WHERE status = 'pending'
              AND (id = ANY (?) OR lease_until > now() AND id || ' ' || attempts = ANY (?))
            LIMIT 1
            """)
        .params(Tasks.toArray(naming), Tasks.toArray(running))
        .query(ResultSet::next)) {
      Uninterruptibles.sleepUninterruptibly(POLL);
      Rpcs.checkNotCancelled();
    }
  }

  /**
   * The rows stay, since clients may be waiting for them.
   *
   * @param names of the segments and of their sources
   */
  void redactTasks(Set<Long> family, Collection<String> names) {
    List<String> naming = new ArrayList<>();
    jdbc.sql(
            "SELECT id, subject, message, result FROM registry.tasks WHERE status <> 'pending' AND (dataset_id = 0 OR %s)"
                .formatted(IN_FAMILY))
        .param("family", Longs.toArray(family))
        .query(
            (ResultSet row) -> {
              if (names(row.getString("subject"), names)
                  || names(row.getString("message"), names)
                  || names(row.getBytes("result"), names)) {
                naming.add(row.getString("id"));
              }
            });
    jdbc.sql(
            """
            UPDATE registry.tasks
            SET subject = :erased, message = CASE WHEN message IS NOT NULL THEN :erased END,
              result = CASE WHEN result = '' THEN result END
            WHERE id = ANY (:ids)
            """)
        .param("erased", ERASED)
        .param("ids", Tasks.toArray(naming))
        .update();
  }

  /** The notes of watches on their files, and of unregistrations for pending tasks. */
  void redactNotes(Set<Long> family, Collection<String> segmentIds) {
    jdbc.sql(
            """
            UPDATE registry.watched_files SET message = :erased
            WHERE watch_id IN (SELECT id FROM registry.watches WHERE %s)
              AND EXISTS (SELECT FROM unnest(:ids::text[]) AS id WHERE strpos(message, '"' || id || '"') > 0)
            """
                .formatted(IN_FAMILY))
        .param("erased", ERASED)
        .param("family", Longs.toArray(family))
        .param("ids", Tasks.toArray(segmentIds))
        .update();
    // An empty list would mean every segment, and no segment has the empty id.
    jdbc.sql(
            """
            UPDATE registry.withdrawals
            SET segment_ids = ARRAY (SELECT unnest(segment_ids || ARRAY['']) EXCEPT SELECT unnest(:ids::text[]))
            WHERE segment_ids && :ids::text[] AND
            """
                + IN_FAMILY)
        .param("family", Longs.toArray(family))
        .param("ids", Tasks.toArray(segmentIds))
        .update();
  }

  private boolean isInProperties(Set<Long> family, String text) {
    return jdbc.sql(
            """
            SELECT FROM registry.members JOIN registry.layers l ON l.id = layer_id
            WHERE dataset_id = ANY (?) AND position(? IN properties) > 0 LIMIT 1
            """)
        .params(Longs.toArray(family), text.getBytes(UTF_8))
        .query(ResultSet::next);
  }

  /** Only a whole word counts, so that the id "7" is not found in "episode_17". */
  private static boolean names(@Nullable String text, Collection<String> names) {
    return text != null && names.stream().anyMatch(name -> hasWord(text, name));
  }

  private static boolean hasWord(String text, String word) {
    for (int at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
      int end = at + word.length();
      if ((at == 0 || !Character.isLetterOrDigit(text.charAt(at - 1)))
          && (end == text.length() || !Character.isLetterOrDigit(text.charAt(end)))) {
        return true;
      }
    }
    return false;
  }

  private static boolean names(byte @Nullable [] message, Collection<String> names) {
    return message != null && names.stream().anyMatch(name -> contains(message, name));
  }

  private static boolean contains(byte[] bytes, String text) {
    return Bytes.indexOf(bytes, text.getBytes(UTF_8)) >= 0;
  }
}
