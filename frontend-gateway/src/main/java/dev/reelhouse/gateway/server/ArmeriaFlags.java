package dev.reelhouse.gateway.server;

import com.linecorp.armeria.common.FlagsProvider;

/**
 * Turns off Armeria's route caches. They are static, so they would keep a server that has stopped,
 * such as the warm-up's, in memory with all that it had cached.
 */
public final class ArmeriaFlags implements FlagsProvider {
  @Override
  public int priority() {
    return 0;
  }

  @Override
  public String routeCacheSpec() {
    return "off";
  }

  @Override
  public String routeDecoratorCacheSpec() {
    return "off";
  }
}
