package dev.reelhouse.gateway.access;

import dev.reelhouse.proto.access.SearchAuditRequest;
import java.io.Closeable;
import java.util.List;

/** Where the audit log's lines are kept. */
interface AuditStore extends Closeable {
  /** Takes a line without waiting for a disk or a service. */
  void append(String line);

  /** Makes the lines so far durable. After a failure, the next call tries again. */
  void sync();

  /** The newest lines that match, the oldest of them first. */
  List<String> search(SearchAuditRequest request);
}
