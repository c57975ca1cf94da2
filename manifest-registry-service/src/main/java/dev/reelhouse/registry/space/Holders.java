package dev.reelhouse.registry.space;

import com.google.common.base.CharMatcher;
import com.google.common.collect.HashMultimap;
import com.google.common.collect.SetMultimap;
import dev.reelhouse.storage.Location;
import java.util.HashSet;
import java.util.Set;

/** Who holds which files. Holding a folder holds every file below it. */
final class Holders {
  private final SetMultimap<String, Holder> byUrl = HashMultimap.create();

  void add(Location fileOrFolder, Holder holder) {
    byUrl.put(CharMatcher.is('/').trimTrailingFrom(fileOrFolder.toString()), holder);
  }

  Set<Holder> of(Location file) {
    String url = file.toString();
    Set<Holder> holders = new HashSet<>();
    for (int end = url.length(); end > 0; end = url.lastIndexOf('/', end - 1)) {
      holders.addAll(byUrl.get(url.substring(0, end)));
    }
    return holders;
  }
}
