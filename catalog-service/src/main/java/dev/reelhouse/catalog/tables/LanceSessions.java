package dev.reelhouse.catalog.tables;

import dev.reelhouse.arrow.Ipc;
import dev.reelhouse.catalog.tables.worker.LanceCall;
import dev.reelhouse.catalog.tables.worker.TableRef;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.S3Settings;
import dev.reelhouse.storage.Storage;
import java.net.URI;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.arrow.vector.types.pojo.Schema;
import org.springframework.stereotype.Component;
import software.amazon.awssdk.auth.credentials.AwsCredentials;
import software.amazon.awssdk.auth.credentials.AwsSessionCredentials;

/** Opens {@link LanceSession}s, and tells the worker how to reach a table. */
@Component
final class LanceSessions {
  private static final Pattern PLAIN_KEY = Pattern.compile("[\\w./=+,:@()!~-]*");

  final LanceSupervisor supervisor;
  final Manifests manifests;
  final TableChecksums checksums;
  final Storage storage;
  final AllowedRoots roots;

  LanceSessions(
      LanceSupervisor supervisor,
      Manifests manifests,
      TableChecksums checksums,
      Storage storage,
      AllowedRoots roots) {
    this.supervisor = supervisor;
    this.manifests = manifests;
    this.checksums = checksums;
    this.storage = storage;
    this.roots = roots;
  }

  /** A session on the version that readers see now. */
  LanceSession open(StoredTable table) {
    if (table.head() instanceof StoredTable.Head head) {
      return new LanceSession(this, table, manifests.position(table.location(), head.version()));
    }
    checkFoldersAreAllowed(table.location());
    return new LanceSession(this, table, new Manifests.Position(0, 0));
  }

  /** A session on one version. */
  LanceSession open(StoredTable table, long version) {
    if (!table.isManaged()) {
      checkFoldersAreAllowed(table.location());
      manifests.checkTypes(table.location(), version);
    }
    return new LanceSession(this, table, new Manifests.Position(version, version));
  }

  void create(Location location, Schema schema) {
    TableRef table = new TableRef(uri(location), options(location), 0, 0, null);
    var call = new LanceCall.Create(table, Ipc.writeSchema(schema));
    supervisor.run(location, worker -> worker.call(call, List.of(), _ -> {}));
  }

  TableRef reference(StoredTable table, Manifests.Position position) {
    StoredTable.Head head = table.head();
    return new TableRef(
        uri(table.location()),
        options(table.location()),
        position.current(),
        position.newest(),
        head == null
            ? null
            : new TableRef.PublishedHead(head.version(), Ipc.writeSchema(head.schema())));
  }

  /** Any of a table's folders may be a link that leads out of the allowed roots. */
  void checkFoldersAreAllowed(Location location) {
    for (String folder : List.of("data", "_versions", "_deletions", "_transactions", "_indices")) {
      roots.check(location.resolve(folder));
    }
  }

  /** Lance encodes an S3 key as a URL and never decodes it, so it would use another key. */
  private static String uri(Location location) {
    if (!(location instanceof Location.S3(String bucket, String key))) {
      return location.toString();
    }
    if (!PLAIN_KEY.matcher(key).matches()) {
      throw ReelhouseException.invalid(
          "A table's S3 key may hold only ASCII letters, digits and _-./=+,:@()!~, unlike "
              + location);
    }
    return "s3://" + bucket + "/" + key;
  }

  /** Lance has an S3 client of its own. Each call gives it our settings and current credentials. */
  private Map<String, String> options(Location location) {
    if (!(location instanceof Location.S3(String bucket, String _))) {
      return Map.of();
    }
    S3Settings s3 = storage.s3Settings();
    AwsCredentials credentials = s3.credentials().resolveCredentials();
    Map<String, String> options = new HashMap<>();
    options.put("aws_region", storage.regionOf(bucket));
    options.put("aws_access_key_id", credentials.accessKeyId());
    options.put("aws_secret_access_key", credentials.secretAccessKey());
    if (credentials instanceof AwsSessionCredentials session) {
      options.put("aws_session_token", session.sessionToken());
    }
    URI endpoint = s3.endpoint();
    if (endpoint != null) {
      options.put("aws_endpoint", endpoint.toString());
      options.put("allow_http", String.valueOf("http".equals(endpoint.getScheme())));
      options.put("aws_virtual_hosted_style_request", "false");
    }
    return options;
  }
}
