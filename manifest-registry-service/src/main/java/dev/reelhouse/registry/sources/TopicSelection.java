package dev.reelhouse.registry.sources;

import com.google.re2j.Pattern;
import com.google.re2j.PatternSyntaxException;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.versions.TopicPatterns;
import java.util.List;

/** Picks topics by regular expressions, which may match any part of a name. */
public final class TopicSelection {
  private final List<Pattern> included;
  private final List<Pattern> excluded;

  /** Fails for a pattern that is no regular expression. */
  public TopicSelection(TopicPatterns patterns) {
    included = patterns.getIncludeList().stream().map(TopicSelection::compile).toList();
    excluded = patterns.getExcludeList().stream().map(TopicSelection::compile).toList();
  }

  public boolean wants(String topic) {
    return (included.isEmpty() || matches(included, topic)) && !matches(excluded, topic);
  }

  private static boolean matches(List<Pattern> patterns, String topic) {
    return patterns.stream().anyMatch(pattern -> pattern.matcher(topic).find());
  }

  private static Pattern compile(String pattern) {
    try {
      return Pattern.compile(pattern);
    } catch (PatternSyntaxException e) {
      throw ReelhouseException.invalid(
          "The topic pattern '%s' is not a regular expression: %s"
              .formatted(pattern, e.getDescription()));
    }
  }
}
