package dev.reelhouse.cli.deploy;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.StandardSocketOptions;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/**
 * Stands in front of the bundled SeaweedFS, which has two flaws. It answers a write before syncing
 * it, and beside each S3 port it opens one that takes no credentials. So it listens on a Unix
 * socket alone, and this passes on no byte of a reply until its data folder has been synced.
 */
@Command(
    name = "syncing-proxy",
    hidden = true,
    description =
        "Forward a port to a server's Unix socket, and sync its folder before each reply.",
    footer = "  reelhouse syncing-proxy --port 8333 --socket /run/s3/socket --folder /data")
@SuppressWarnings("NullAway.Init")
public final class SyncingProxyCommand implements Callable<Integer> {
  private interface Step {
    void run() throws IOException;
  }

  @Option(names = "--host", defaultValue = "127.0.0.1", description = "The address to listen on.")
  String host;

  @Option(names = "--port", required = true, description = "The port to listen on.")
  int port;

  @Option(names = "--socket", required = true, description = "The server's Unix socket.")
  Path socket;

  @Option(names = "--folder", required = true, description = "The server's data folder.")
  Path folder;

  @Override
  public Integer call() throws IOException {
    FolderSync disk = new FolderSync(folder);
    try (var listener = ServerSocketChannel.open().bind(new InetSocketAddress(host, port), 1024)) {
      while (true) {
        SocketChannel client = listener.accept();
        Thread.startVirtualThread(() -> forward(client, disk));
      }
    }
  }

  private void forward(SocketChannel client, FolderSync disk) {
    try (client;
        SocketChannel server = SocketChannel.open(UnixDomainSocketAddress.of(socket))) {
      client.setOption(StandardSocketOptions.TCP_NODELAY, true);
      client.setOption(StandardSocketOptions.SO_KEEPALIVE, true);
      AtomicBoolean asked = new AtomicBoolean();
      Thread.startVirtualThread(
          () -> {
            try (server) {
              copy(client, server, () -> asked.set(true));
            } catch (IOException _) {
              // Closing the server's side ends the other direction too.
            }
          });
      copy(
          server,
          client,
          () -> {
            if (asked.getAndSet(false)) {
              sync(disk);
            }
          });
    } catch (IOException _) {
      // The client sees a broken connection, and so no acknowledgement.
    }
  }

  private static void sync(FolderSync disk) throws IOException {
    try {
      disk.sync();
    } catch (IOException e) {
      System.err.println("reelhouse: cannot sync: " + e);
      throw e;
    }
  }

  private static void copy(SocketChannel from, SocketChannel to, Step beforeWrite)
      throws IOException {
    for (ByteBuffer bytes = ByteBuffer.allocate(64 << 10); from.read(bytes.clear()) >= 0; ) {
      beforeWrite.run();
      for (bytes.flip(); bytes.hasRemaining(); ) {
        to.write(bytes);
      }
    }
  }
}
