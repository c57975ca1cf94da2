/**
 * MCAP files and rosbag2 folders. Reelhouse reads the container, and the stock {@code rerun}
 * program decodes the messages.
 *
 * <p>That program needs a local, indexed file, and holds up to a thousand of its chunks in memory.
 * So a source is streamed into small, well-formed MCAP files, called pieces, in which each chunk
 * has about a megabyte of one topic. The program's output is then compact as it is.
 */
@NullMarked
package dev.reelhouse.registry.mcap;

import org.jspecify.annotations.NullMarked;
