package dev.reelhouse.cli.client;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.CharMatcher;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.gateway.entries.EntryHeaders;
import dev.reelhouse.proto.browse.BrowseServiceGrpc;
import dev.reelhouse.proto.cloud.EntryDetails;
import dev.reelhouse.proto.cloud.EntryFilter;
import dev.reelhouse.proto.cloud.FindEntriesRequest;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.RerunCloudServiceBlockingStub;
import dev.reelhouse.proto.tasks.TaskServiceGrpc;
import dev.reelhouse.proto.versions.VersionServiceGrpc;
import dev.reelhouse.service.Caller;
import io.grpc.Channel;
import io.grpc.ChannelCredentials;
import io.grpc.ClientInterceptors;
import io.grpc.InsecureChannelCredentials;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.TlsChannelCredentials;
import io.grpc.okhttp.OkHttpChannelBuilder;
import io.grpc.stub.MetadataUtils;
import java.io.IOException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** A connection to a server's public port. OkHttp carries it, as it starts sooner than Netty. */
public final class Client implements AutoCloseable {
  private static final Metadata.Key<String> AUTHORIZATION =
      Metadata.Key.of("authorization", Metadata.ASCII_STRING_MARSHALLER);

  private static final Metadata.Key<String> TRACEPARENT =
      Metadata.Key.of("traceparent", Metadata.ASCII_STRING_MARSHALLER);

  /** A reply moves this much in each round trip. OkHttp's own 64 KiB give 3 MB/s at 20 ms. */
  private static final int WINDOW_BYTES = 8 << 20;

  /** All calls of one command share it, and the server files their tasks under it. */
  final String traceId = Caller.of("").traceId();

  private final ServerUrl url;
  private final String token;
  private final @Nullable Path trusted;
  private final ManagedChannel connection;

  public Client(ServerUrl url, String token, @Nullable Path trusted) {
    if (!CharMatcher.inRange('!', '~').matchesAllOf(token)) {
      throw ReelhouseException.invalid("The token holds a character that no token has");
    }
    this.url = url;
    this.token = token;
    this.trusted = trusted;
    this.connection =
        OkHttpChannelBuilder.forTarget(url.host() + ":" + url.port(), credentials(url, trusted))
            .flowControlWindow(WINDOW_BYTES)
            .maxInboundMessageSize(Integer.MAX_VALUE)
            .build();
  }

  private static ChannelCredentials credentials(ServerUrl url, @Nullable Path trusted) {
    if (!url.tls()) {
      return InsecureChannelCredentials.create();
    }
    if (trusted == null) {
      return TlsChannelCredentials.create();
    }
    try {
      return TlsChannelCredentials.newBuilder().trustManager(trusted.toFile()).build();
    } catch (IOException e) {
      throw ReelhouseException.invalid("Cannot read --tls-ca: " + e.getMessage());
    }
  }

  public ServerUrl url() {
    return url;
  }

  /** The file of {@code --tls-ca}. */
  public @Nullable Path trusted() {
    return trusted;
  }

  /** A channel for any stub, which sends the token. */
  public Channel channel() {
    return with(new Metadata());
  }

  /** A channel whose calls are about the entry of this name. */
  public Channel channel(String entry) {
    Metadata headers = new Metadata();
    headers.put(EntryHeaders.NAME, entry.getBytes(UTF_8));
    return with(headers);
  }

  /** A channel whose calls are about the entry with this id. */
  public Channel channel(Tuid entry) {
    Metadata headers = new Metadata();
    headers.put(EntryHeaders.ID, entry.toString());
    return with(headers);
  }

  public RerunCloudServiceBlockingStub cloud() {
    return RerunCloudServiceGrpc.newBlockingStub(channel());
  }

  public RerunCloudServiceBlockingStub cloud(String entry) {
    return RerunCloudServiceGrpc.newBlockingStub(channel(entry));
  }

  public BrowseServiceGrpc.BrowseServiceBlockingStub browse(String dataset) {
    return BrowseServiceGrpc.newBlockingStub(channel(dataset));
  }

  /** The dataset or table of this name. */
  public EntryDetails entry(String name) {
    var request = FindEntriesRequest.newBuilder().setFilter(EntryFilter.newBuilder().setName(name));
    return cloud().findEntries(request.build()).getEntriesList().stream()
        .findFirst()
        .orElseThrow(() -> ReelhouseException.notFound("There is no entry '" + name + "'"));
  }

  public VersionServiceGrpc.VersionServiceBlockingStub versions() {
    return VersionServiceGrpc.newBlockingStub(channel());
  }

  public TaskServiceGrpc.TaskServiceBlockingStub tasks() {
    return TaskServiceGrpc.newBlockingStub(channel());
  }

  private Channel with(Metadata headers) {
    headers.put(TRACEPARENT, "00-" + traceId + "-" + traceId.substring(16) + "-00");
    if (!token.isEmpty()) {
      headers.put(AUTHORIZATION, "Bearer " + token);
    }
    return ClientInterceptors.intercept(
        connection, MetadataUtils.newAttachHeadersInterceptor(headers));
  }

  @Override
  public void close() {
    connection.shutdownNow();
  }
}
