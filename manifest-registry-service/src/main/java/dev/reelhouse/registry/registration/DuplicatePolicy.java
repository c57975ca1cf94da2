package dev.reelhouse.registry.registration;

import static java.util.Objects.requireNonNull;

import com.google.common.collect.ListMultimap;
import com.google.common.collect.Multimaps;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.proto.common.IfDuplicateBehavior;
import dev.reelhouse.proto.registry.RegisterCall;
import dev.reelhouse.registry.datasets.DatasetRef;
import dev.reelhouse.registry.datasets.Layer;
import dev.reelhouse.registry.datasets.RemovedSources;
import dev.reelhouse.registry.datasets.RemovedSources.Removal;
import dev.reelhouse.registry.datasets.Snapshot;
import dev.reelhouse.registry.sources.UploadedPath;
import dev.reelhouse.rrd.RegisteredFile;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.StoredObject;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/**
 * Judges, for one request, the layers whose place (a segment and a layer name) is or was taken.
 *
 * <p>A <em>rescan</em> is a registration that nobody asked for file by file: that of a watch, or of
 * {@code serve --dataset}. It takes new and changed files, and undoes nothing.
 */
final class DuplicatePolicy {
  enum Verdict {
    /** The layer joins, in place of the one that is there, if any. */
    ADD,
    /** The layer that is there stays. */
    SKIP,
    /** The layer may not join, and that is an error. */
    REFUSE,
    /** A rescan found what a user has taken out, and acts as if the file were not there. */
    IGNORE
  }

  private record Place(String segmentId, String name) {}

  private final IfDuplicateBehavior onDuplicate;
  private final boolean rescan;
  private final boolean skipIdentical;

  /** When a request that a task carries out was made, or 0 if it is being made now. */
  private final long acceptedAtNanos;

  private final ListMultimap<Place, Removal> removals;
  private final Predicate<String> isErased;

  /** The file of this request that has each place. */
  private final Map<Place, Source> claims = new HashMap<>();

  private DuplicatePolicy(
      IfDuplicateBehavior onDuplicate,
      boolean rescan,
      boolean skipIdentical,
      long acceptedAtNanos,
      List<Removal> removals,
      Predicate<String> isErased) {
    this.isErased = isErased;
    this.onDuplicate = onDuplicate;
    this.rescan = rescan;
    this.skipIdentical = skipIdentical;
    this.acceptedAtNanos = acceptedAtNanos;
    this.removals = Multimaps.index(removals, gone -> new Place(gone.segmentId(), gone.name()));
  }

  static DuplicatePolicy of(IfDuplicateBehavior onDuplicate) {
    return new DuplicatePolicy(onDuplicate, false, false, 0, List.of(), _ -> false);
  }

  static DuplicatePolicy of(RegisterCall call, Snapshot dataset, RemovedSources removed) {
    long storageId = DatasetRef.of(call.getEntry()).storageId();
    return new DuplicatePolicy(
        call.getOnDuplicate(),
        call.getSkipUnchanged(),
        call.getSkipIdentical(),
        call.getAcceptedAtNanos(),
        call.getSkipUnchanged() ? removed.list(storageId, dataset) : List.of(),
        removed.erasedFrom(storageId));
  }

  /** The files that need reading. A rescan leaves out those that it knows by their size and tag. */
  List<Source> withoutUnchanged(List<Source> files, Snapshot dataset) {
    if (!rescan) {
      return files;
    }
    ListMultimap<String, Layer> held =
        Multimaps.index(Snapshot.layersOf(dataset.segments().values()), l -> l.source().url());
    ListMultimap<String, Removal> removed =
        Multimaps.index(removals.values(), removal -> removal.file().url());
    List<Source> changed = new ArrayList<>();
    for (Source source : files) {
      if (source.convertible() != null) {
        // Its segments are judged one by one.
        changed.add(source);
        continue;
      }
      // A layer knows its file by the URL without links, and a listing may have followed one.
      String url =
          source.location().isLocal() && !source.isBrokenLink() && !held.containsKey(source.url())
              ? AllowedRoots.resolve(source.location()).toString()
              : source.url();
      // The other stores of a shared file may still be wanted, and only reading it tells.
      boolean unchanged =
          removed.get(url).stream()
              .anyMatch(
                  gone -> !gone.file().isShared() && isListedAs(source, gone.name(), gone.file()));
      for (Layer layer : held.get(url)) {
        if (isListedAs(source, layer.name(), layer.source())) {
          claims.put(new Place(layer.segmentId(), layer.name()), source);
          unchanged = true;
        }
      }
      if (!unchanged) {
        changed.add(source);
      }
    }
    return changed;
  }

  private static boolean isListedAs(Source source, String layerName, RegisteredFile file) {
    return source.listed() instanceof StoredObject now
        && source.layer().equals(layerName)
        && file.size() == now.size()
        && file.etag().equals(now.etag());
  }

  /**
   * What becomes of a layer from {@code file}. It is asked before the layer's index is stored, to
   * spare that work, and again in the commit, where it counts.
   */
  Verdict judge(Snapshot dataset, String segmentId, String name, RegisteredFile file) {
    if (isErased.test(segmentId)) {
      return rescan ? Verdict.IGNORE : Verdict.REFUSE;
    }
    Layer present = dataset.layer(segmentId, name);
    if (present != null && hasSameContent(present.source(), file)) {
      // The copy that `optimize` or `gc` made does not give way to its own original.
      if ((rescan && present.copyOf() != null) || (skipIdentical && !file.isConverted())) {
        return Verdict.SKIP;
      }
    } else if (removals.get(new Place(segmentId, name)).stream()
        .anyMatch(gone -> hasSameContent(gone.file(), file))) {
      return Verdict.IGNORE;
    }
    if (present == null) {
      return Verdict.ADD;
    }
    boolean overtaken = acceptedAtNanos != 0 && present.registeredAtNanos() > acceptedAtNanos;
    if (isSameConvertedSource(present.source(), file)) {
      boolean keep =
          overtaken
              || onDuplicate == IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_SKIP
              || isUpToDate(present.source(), file);
      return keep ? Verdict.SKIP : Verdict.ADD;
    }
    return switch (onDuplicate) {
      case IF_DUPLICATE_BEHAVIOR_ERROR -> Verdict.REFUSE;
      case IF_DUPLICATE_BEHAVIOR_OVERWRITE -> overtaken ? Verdict.SKIP : Verdict.ADD;
      default -> Verdict.SKIP;
    };
  }

  /** A source is no duplicate of its own conversion, which follows it. */
  private static boolean isSameConvertedSource(RegisteredFile held, RegisteredFile offered) {
    return held.isConverted()
        && offered.isConverted()
        && UploadedPath.originOf(held.url()).equals(UploadedPath.originOf(offered.url()));
  }

  /** Another converter may give columns other names, so only an overwrite asks for it. */
  private boolean isUpToDate(RegisteredFile held, RegisteredFile offered) {
    RegisteredFile.Converter was = requireNonNull(held.conversion());
    RegisteredFile.Converter now = requireNonNull(offered.conversion());
    return hasSameContent(held, offered)
        && was.takesTheSameTopics(now)
        && (onDuplicate != IfDuplicateBehavior.IF_DUPLICATE_BEHAVIOR_OVERWRITE
            || was.version().equals(now.version()));
  }

  /**
   * The layer with the time that ranks it among those of its segment, where the last one's
   * properties win. Unchanged content keeps its rank, and anything else counts as of its request.
   */
  Layer rank(Snapshot dataset, Layer layer) {
    Layer present = dataset.layer(layer.segmentId(), layer.name());
    if (present != null && hasSameContent(present.source(), layer.source())) {
      return layer.registeredAt(present.registeredAtNanos());
    }
    return acceptedAtNanos == 0 ? layer : layer.registeredAt(acceptedAtNanos);
  }

  /** A fingerprint covers the footer's checksum, and so the id and the place of every chunk. */
  private static boolean hasSameContent(RegisteredFile a, RegisteredFile b) {
    return a.fingerprint() == b.fingerprint()
        && a.indexedBytes() == b.indexedBytes()
        && a.isShared() == b.isShared();
  }

  /**
   * Files that a caller listed for one place refuse the request, since the caller meant something
   * else. Of those that a prefix turned up, the first takes the place and the others fail.
   */
  void checkRepeats(List<Candidate> candidates) {
    for (Candidate candidate : candidates) {
      Source source = candidate.source;
      Source first =
          candidate.segmentId.isEmpty()
              ? null
              : claims.putIfAbsent(new Place(candidate.segmentId, source.layer()), source);
      if (first == null) {
        continue;
      }
      var repeat =
          ReelhouseException.invalid(
              "duplicate segment layers in request:%n  segment id: %s, layer name: %s%n    %s%n    %s"
                  .formatted(candidate.segmentId, source.layer(), first.url(), source.url()));
      if (first.listed() == null || source.listed() == null) {
        throw repeat;
      }
      candidate.failure = repeat;
    }
  }

  ReelhouseException refusal(String segmentId, String name, String url) {
    if (isErased.test(segmentId)) {
      String problem = "it was erased from this dataset, and its id cannot be used again";
      return LayerRules.refusal(ErrorCode.INVALID_ARGUMENT, segmentId, name, problem, url);
    }
    return LayerRules.refusal(ErrorCode.ALREADY_EXISTS, segmentId, name, "already exists", url);
  }
}
