package dev.reelhouse.service;

import io.grpc.MethodDescriptor;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * What a method's name says about a call between services. A name that is not known here is a write
 * that must answer in time, which is the safe guess.
 */
final class MethodTraits {
  private static final String LOOKUP_VERBS =
      "Count|Describe|Find|Get|List|Locate|Plan|Read|Resolve";
  private static final Pattern LOOKUP = Pattern.compile(LOOKUP_VERBS);
  private static final Pattern READ =
      Pattern.compile(
          LOOKUP_VERBS
              + "|Ask|Diff|Fetch|Follow|Inspect|KNN|Measure|Outline|Plot|Preview|Pull|Query|Scan"
              + "|Scout|Search|Summarize|Verify|Watch");

  /** A second call has no further effect. The catalog drops what a failed {@code Fork} left. */
  private static final Set<String> IDEMPOTENT_WRITES =
      Set.of(
          "AppendChunks",
          "Cancel",
          "CancelTasks",
          "DropDataset",
          "Erase",
          "Fork",
          "Maintain",
          "MaintainTables",
          "NoteViewer",
          "ReportSender",
          "ScrubDatabase");

  private static final Set<String> FOLLOWING =
      Set.of("FollowManifest", "ReadChanges", "WatchEvents");

  private static final Set<String> AWAITING_A_JOB =
      Set.of(
          "AskSignals",
          "CollectRows",
          "Compact",
          "CreateIndex",
          "CreatePartitionManifests",
          "Erase",
          "Maintain",
          "MaintainTables",
          "Optimize",
          "QueryTasksOnCompletion",
          "ReIndex",
          "ReadChunkChecksums",
          "Rebuild",
          "Refresh",
          "RegisterFiles",
          "RegisterWithDatasetBlocking",
          "ScrubDatabase",
          "Verify",
          "VerifyTables");

  private MethodTraits() {}

  static boolean isLookup(MethodDescriptor<?, ?> method) {
    return method.getType() == MethodDescriptor.MethodType.UNARY
        && LOOKUP.matcher(name(method)).lookingAt();
  }

  static boolean isSafeToRepeat(MethodDescriptor<?, ?> method) {
    String name = name(method);
    return READ.matcher(name).lookingAt() || IDEMPOTENT_WRITES.contains(name);
  }

  /** Whether it follows changes, or waits for a job, which has its own progress and cancel. */
  static boolean mayStaySilent(MethodDescriptor<?, ?> method) {
    String name = name(method);
    return FOLLOWING.contains(name) || AWAITING_A_JOB.contains(name);
  }

  private static String name(MethodDescriptor<?, ?> method) {
    return String.valueOf(method.getBareMethodName());
  }
}
