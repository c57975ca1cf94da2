/** LeRobot datasets, read as Rerun chunks. Start at {@link dev.reelhouse.lerobot.EpisodeReader}. */
@NullMarked
package dev.reelhouse.lerobot;

import org.jspecify.annotations.NullMarked;
