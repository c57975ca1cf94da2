package dev.reelhouse.catalog.tables.worker;

import java.nio.channels.Channel;

/** A channel that has nothing to close. The JDK's adapters for streams would add a copy. */
interface MemoryChannel extends Channel {
  @Override
  default boolean isOpen() {
    return true;
  }

  @Override
  default void close() {}
}
