package dev.reelhouse.catalog.tables;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import com.google.protobuf.UnsafeByteOperations;
import dev.reelhouse.catalog.tables.worker.CommitIds;
import dev.reelhouse.common.ErrorCode;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import dev.reelhouse.storage.StoredObject;
import java.nio.ByteBuffer;
import java.util.OptionalLong;
import java.util.concurrent.atomic.AtomicLong;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;
import org.springframework.stereotype.Component;

/** Reads the manifests of a table's versions, without Lance. */
@Component
final class Manifests {
  /** Field numbers in Lance's format. */
  private static final int MANIFEST_FIELDS = 1;

  private static final int MANIFEST_TRANSACTION_FILE = 12;
  private static final int FIELD_NAME = 2;
  private static final int FIELD_LOGICAL_TYPE = 5;

  private static final Pattern NAME = Pattern.compile(".*/(\\d{20})\\.manifest");

  private static final String SCALAR =
      "null|bool|u?int(8|16|32|64)|halffloat|float|double|(large_)?(string|binary)|json|blob"
          + "|date32:day|date64:ms|time32:m?s|time64:[un]s|duration:[mun]?s|timestamp:[mun]?s:[^:]+"
          + "|decimal:(128|256):\\d{1,2}:-?\\d{1,2}|fixed_size_binary:\\d{1,9}|lance\\.bfloat16";

  /** How a manifest spells the types that can be read. */
  private static final Pattern READABLE =
      Pattern.compile(
          "struct|map|(large_)?list(\\.struct)?|fixed_size_list:struct:\\d{1,9}"
              + "|dict:(large_string|large_binary|string|binary|u?int\\d\\d?|float|double):u?int\\d\\d?:\\w+"
              + ("|(fixed_size_list:){1,8}(" + SCALAR + ")(:\\d{1,9}){1,8}|" + SCALAR));

  /**
   * Where a managed table stands.
   *
   * @param current the version to read and to build on: the one that PostgreSQL names, or a later
   *     one that another program committed
   * @param newest the newest in storage. Those after {@code current} are ours, and unacknowledged.
   */
  record Position(long current, long newest) {}

  private final Storage storage;

  Manifests(Storage storage) {
    this.storage = storage;
  }

  static String path(long version) {
    return "_versions/" + Long.toUnsignedString(~version) + ".manifest";
  }

  /** How tables that older releases of Lance created name their manifests. */
  static String oldPath(long version) {
    return "_versions/" + version + ".manifest";
  }

  Position position(Location table, long published) {
    long newest = newestFrom(table, published);
    if (newest == published && size(table, published) < 0) {
      // Another program has removed old versions, so the ones that are left do not follow ours.
      long listed = newestListed(table);
      return new Position(Math.max(listed, published), Math.max(listed, published));
    }
    long current = newest;
    while (current > published && isOurs(table, current)) {
      current--;
    }
    return new Position(current, newest);
  }

  /** The version that a commit made on top of {@code base}, if it landed. */
  OptionalLong findCommit(Location table, long base, String commitId) {
    return LongStream.rangeClosed(base + 1, newestFrom(table, base))
        .filter(version -> transactionFile(table, version).contains(commitId))
        .findFirst();
  }

  boolean isOurs(Location table, long version) {
    return CommitIds.isOurs(transactionFile(table, version));
  }

  /**
   * Removes a successor that a power failure left empty. No writer was told that it had succeeded,
   * and Lance could not commit past it.
   */
  void removeEmptySuccessor(Location table, long newest) {
    if (table.isLocal() && size(table, newest + 1) == 0) {
      storage.delete(table.resolve(path(newest + 1)));
    }
  }

  /** Refuses a table that a newer Lance gave a type unknown to this one. */
  void checkTypes(Location table, long version) {
    for (ByteString bytes :
        read(table, version).getField(MANIFEST_FIELDS).getLengthDelimitedList()) {
      UnknownFieldSet field = parse(bytes, table);
      String type = text(field, FIELD_LOGICAL_TYPE);
      if (!READABLE.matcher(type).matches()) {
        throw ReelhouseException.invalid(
            "Column '%s' has the type %s, which this server's Lance cannot read; the table is %s"
                .formatted(text(field, FIELD_NAME), type, table));
      }
    }
  }

  private long newestFrom(Location table, long version) {
    long newest = version;
    while (size(table, newest + 1) > 0) {
      newest++;
    }
    return newest;
  }

  private long newestListed(Location table) {
    AtomicLong newest = new AtomicLong();
    storage.list(
        table.resolve("_versions/"),
        object -> {
          Matcher name = NAME.matcher(object.location().toString());
          if (name.matches() && object.size() > 0) {
            newest.accumulateAndGet(~Long.parseUnsignedLong(name.group(1)), Math::max);
          }
        });
    return newest.get();
  }

  /** The size of a version's manifest, or -1. */
  private long size(Location table, long version) {
    StoredObject manifest = find(table, version);
    return manifest == null ? -1 : manifest.size();
  }

  /** Reelhouse has only ever given managed tables the new names. */
  private @Nullable StoredObject find(Location table, long version) {
    StoredObject manifest = stat(table.resolve(path(version)));
    return manifest != null || TableStore.hasManagedName(table)
        ? manifest
        : stat(table.resolve(oldPath(version)));
  }

  private @Nullable StoredObject stat(Location location) {
    try {
      return storage.stat(location);
    } catch (ReelhouseException e) {
      if (e.code() == ErrorCode.NOT_FOUND) {
        return null;
      }
      throw e;
    }
  }

  private String transactionFile(Location table, long version) {
    return text(read(table, version), MANIFEST_TRANSACTION_FILE);
  }

  /** The protobuf message in a version's manifest. The file's last 16 bytes say where it is. */
  private UnknownFieldSet read(Location table, long version) {
    StoredObject manifest = find(table, version);
    if (manifest == null) {
      throw ReelhouseException.notFound("Version %d of %s is gone".formatted(version, table));
    }
    try {
      ByteBuffer bytes = storage.read(manifest, 0, Math.toIntExact(manifest.size()));
      int start = Math.toIntExact(bytes.getLong(bytes.limit() - 16));
      return parse(
          UnsafeByteOperations.unsafeWrap(bytes.slice(start + 4, bytes.getInt(start))), table);
    } catch (IndexOutOfBoundsException | ArithmeticException e) {
      throw damaged(table);
    }
  }

  private static UnknownFieldSet parse(ByteString bytes, Location table) {
    try {
      return UnknownFieldSet.parseFrom(bytes);
    } catch (InvalidProtocolBufferException e) {
      throw damaged(table);
    }
  }

  private static ReelhouseException damaged(Location table) {
    return ReelhouseException.damaged("A manifest is damaged; the table is " + table);
  }

  private static String text(UnknownFieldSet message, int number) {
    return ByteString.copyFrom(message.getField(number).getLengthDelimitedList()).toStringUtf8();
  }
}
