package dev.reelhouse.gateway.access;

import dev.reelhouse.proto.access.AuditLines;
import dev.reelhouse.proto.access.SearchAuditRequest;
import dev.reelhouse.proto.catalog.CatalogAccessServiceGrpc;
import dev.reelhouse.service.InternalChannels;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The audit log of a gateway without a file: in the catalog's database, where all replicas' lines
 * meet. Each line also goes to the logger {@code reelhouse.audit}, which an outage does not stop.
 */
final class CatalogAuditStore implements AuditStore {
  private static final Logger LOG = LoggerFactory.getLogger("reelhouse.audit");
  private static final int MAX_WAITING = 10_000;
  private static final int LINES_PER_CALL = 1000;

  private final BlockingQueue<String> waiting = new LinkedBlockingQueue<>(MAX_WAITING);
  private final CatalogAccessServiceGrpc.CatalogAccessServiceBlockingStub catalog;

  CatalogAuditStore(InternalChannels channels) {
    catalog = CatalogAccessServiceGrpc.newBlockingStub(channels.catalog());
  }

  @Override
  public void append(String line) {
    LOG.info(line);
    if (!waiting.offer(line)) {
      LOG.warn("The catalog is behind, so the line above is in this log alone");
    }
  }

  @Override
  public synchronized void sync() {
    while (!waiting.isEmpty()) {
      List<String> lines = waiting.stream().limit(LINES_PER_CALL).toList();
      catalog
          .withDeadlineAfter(Duration.ofSeconds(10))
          .appendAudit(AuditLines.newBuilder().addAllLines(lines).build());
      lines.forEach(_ -> waiting.remove());
    }
  }

  @Override
  public List<String> search(SearchAuditRequest request) {
    sync();
    return catalog.findAudit(request).getLinesList();
  }

  @Override
  public void close() {}
}
