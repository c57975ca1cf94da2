package dev.reelhouse.cli.sources;

import dev.reelhouse.proto.versions.TopicPatterns;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Option;

/** The flags that pick the topics of MCAP sources. */
final class TopicOptions {
  @Option(
      names = "--topic",
      paramLabel = "REGEX",
      description = "Convert only the MCAP topics that match. May be repeated.")
  List<String> included = new ArrayList<>();

  @Option(
      names = "--exclude-topic",
      paramLabel = "REGEX",
      description = "Leave out the MCAP topics that match. May be repeated.")
  List<String> excluded = new ArrayList<>();

  boolean isEmpty() {
    return included.isEmpty() && excluded.isEmpty();
  }

  TopicPatterns patterns() {
    return TopicPatterns.newBuilder().addAllInclude(included).addAllExclude(excluded).build();
  }
}
