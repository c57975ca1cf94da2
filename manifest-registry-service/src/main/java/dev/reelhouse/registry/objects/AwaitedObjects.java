package dev.reelhouse.registry.objects;

import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import dev.reelhouse.service.UpkeepSettings;
import io.grpc.Context;
import java.time.Duration;
import java.util.HashSet;
import java.util.Set;
import org.springframework.stereotype.Component;

/**
 * The objects that this replica has stored for calls and tasks which are still under way. Nothing
 * may reference them yet, but a commit is about to.
 */
@Component
public final class AwaitedObjects {
  private final Cache<Long, Context> byWork =
      Caffeine.newBuilder().expireAfterWrite(UpkeepSettings.LONGEST_CALL).build();

  /** Those of threads that do not know their call, whose end is therefore not heard of. */
  private final Cache<Long, Boolean> recent =
      Caffeine.newBuilder().expireAfterWrite(Duration.ofSeconds(10)).build();

  void add(long objectId) {
    Context work = Context.current();
    if (work.equals(Context.ROOT)) {
      recent.put(objectId, true);
    } else {
      byWork.put(objectId, work);
      work.addListener(_ -> byWork.invalidate(objectId), Runnable::run);
    }
  }

  /** Says that the current call or task has committed all that it is going to. */
  public void settleOwn() {
    byWork.asMap().values().removeIf(Context.current()::equals);
  }

  public Set<Long> ids() {
    Set<Long> ids = new HashSet<>(byWork.asMap().keySet());
    ids.addAll(recent.asMap().keySet());
    return ids;
  }
}
