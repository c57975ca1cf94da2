package dev.reelhouse.signals;

import java.util.Comparator;
import java.util.List;

/** Which timeline to use when a user names none. */
public final class Timelines {
  /** Rerun and the MCAP converter add these. The later one is, the less it says about a robot. */
  private static final List<String> AUTOMATIC =
      List.of(
          "message_log_time",
          "message_publish_time",
          "ros2_timestamp",
          "ros2_duration",
          "log_time",
          "log_tick");

  /** The recording's own timelines by name, and then the automatic ones. */
  public static final Comparator<String> PREFERENCE =
      Comparator.<String>comparingInt(AUTOMATIC::indexOf).thenComparing(Comparator.naturalOrder());

  private Timelines() {}

  /** Whether a tool added it, rather than the recording's author. */
  public static boolean isAutomatic(String name) {
    return AUTOMATIC.contains(name);
  }
}
