package dev.reelhouse.cli.upload;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.APPEND;

import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import dev.reelhouse.proto.cloud.MultipartSession;
import dev.reelhouse.proto.cloud.UploadedPart;
import dev.reelhouse.storage.Leftovers;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * A multipart upload, with a file in the user's cache from which a later run goes on. The file is
 * the session and then each part that arrived, as delimited messages. Without a cache folder that
 * can be written, an upload works and only cannot be resumed.
 */
final class SavedSession {
  private static final Duration KEPT_FOR = Duration.ofDays(2);

  /** The folder's name holds the format's version. */
  private static final Path FOLDER =
      Optional.ofNullable(System.getenv("XDG_CACHE_HOME"))
          .filter(path -> !path.isEmpty())
          .map(Path::of)
          .orElseGet(() -> Path.of(System.getProperty("user.home"), ".cache"))
          .resolve("reelhouse/uploads-1");

  private final Path file;
  private final MultipartSession session;
  private final Map<Integer, UploadedPart> parts = new ConcurrentSkipListMap<>();

  private SavedSession(Path file, MultipartSession session) {
    this.file = file;
    this.session = session;
  }

  /** {@code target} names the server and the object. */
  static Optional<SavedSession> load(String target) {
    try (InputStream in = Files.newInputStream(fileOf(target))) {
      MultipartSession session = MultipartSession.parseDelimitedFrom(in);
      if (session == null || session.getPartSizeBytes() <= 0) {
        return Optional.empty();
      }
      SavedSession saved = new SavedSession(fileOf(target), session);
      try {
        for (UploadedPart part; (part = UploadedPart.parseDelimitedFrom(in)) != null; ) {
          saved.parts.put(part.getPartNumber(), part);
        }
      } catch (InvalidProtocolBufferException _) {
        // The last run died while it noted a part, which is sent again.
      }
      saved.save();
      return Optional.of(saved);
    } catch (IOException _) {
      return Optional.empty();
    }
  }

  static SavedSession begin(String target, MultipartSession session) {
    var saved = new SavedSession(fileOf(target), session.toBuilder().clearPartRequests().build());
    saved.save();
    return saved;
  }

  ByteString token() {
    return session.getUploadToken();
  }

  long partBytes() {
    return session.getPartSizeBytes();
  }

  boolean has(int number) {
    return parts.containsKey(number);
  }

  /** In the order of their numbers. */
  List<UploadedPart> parts() {
    return List.copyOf(parts.values());
  }

  synchronized void add(int number, String etag) {
    UploadedPart part = UploadedPart.newBuilder().setPartNumber(number).setEtag(etag).build();
    parts.put(number, part);
    try (OutputStream out = Files.newOutputStream(file, APPEND)) {
      part.writeDelimitedTo(out);
    } catch (IOException _) {
      // See the class.
    }
  }

  void forget() {
    var _ = file.toFile().delete();
  }

  private void save() {
    try {
      Leftovers.delete(Files.createDirectories(FOLDER), KEPT_FOR);
      try (OutputStream out = Files.newOutputStream(file)) {
        session.writeDelimitedTo(out);
        for (UploadedPart part : parts.values()) {
          part.writeDelimitedTo(out);
        }
      }
    } catch (IOException _) {
      // See the class.
    }
  }

  private static Path fileOf(String target) {
    return FOLDER.resolve(Hashing.sha256().hashString(target, UTF_8).toString());
  }
}
