package dev.reelhouse.cli.upload;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import dev.reelhouse.proto.uploads.UploadManifest;
import dev.reelhouse.storage.Location;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;

/**
 * Tells the server the paths of the files that it converts (see {@code uploads.proto}). A path
 * starts with a hash of this machine's and user's names, so that two robots' {@code /data/0.mcap}
 * are two sources.
 */
final class FolderManifest implements UploadContent {
  private static final int VERSION = 1;

  private final String machine = machineId();
  private final ByteString bytes;

  FolderManifest(List<LocalFile> files) {
    UploadManifest.Builder manifest = UploadManifest.newBuilder().setVersion(VERSION);
    files.forEach(file -> manifest.putFilesByPath(machine + file.path(), file.toProto()));
    bytes = manifest.build().toByteString();
  }

  /** The URL that stands for a local path, once the manifest is at {@code manifestUrl}. */
  String urlOf(String manifestUrl, Path path) {
    return Location.parse(manifestUrl).resolve(machine + path).toString();
  }

  /** What such URLs have in front of the path. */
  String rootUrl(String manifestUrl) {
    return manifestUrl + "/" + machine;
  }

  @Override
  public String key() {
    String hash = Hashing.sha256().hashBytes(bytes.asReadOnlyByteBuffer()).toString();
    return "manifests/" + hash.substring(0, 32) + ".reelhouse-upload";
  }

  @Override
  public long size() {
    return bytes.size();
  }

  @Override
  public void read(long offset, ByteBuffer target) {
    bytes.substring((int) offset, (int) offset + target.remaining()).copyTo(target);
  }

  private static String machineId() {
    String host;
    try {
      host = InetAddress.getLocalHost().getHostName();
    } catch (UnknownHostException e) {
      // The name has no address, and the message starts with the name.
      host = String.valueOf(e.getMessage()).replaceFirst(":.*", "");
    }
    String name = System.getProperty("user.name") + "@" + host;
    return Hashing.sha256().hashString(name, UTF_8).toString().substring(0, 16);
  }
}
