/** LeRobot datasets as a source format. */
@NullMarked
package dev.reelhouse.registry.lerobot;

import org.jspecify.annotations.NullMarked;
