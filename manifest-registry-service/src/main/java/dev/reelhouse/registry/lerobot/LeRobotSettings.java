package dev.reelhouse.registry.lerobot;

import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;

/**
 * How LeRobot datasets are converted.
 *
 * @param ffmpeg the path of that program, if it is not the one on {@code PATH}
 */
@ConfigurationProperties("reelhouse.lerobot")
record LeRobotSettings(@Nullable String ffmpeg) {}
