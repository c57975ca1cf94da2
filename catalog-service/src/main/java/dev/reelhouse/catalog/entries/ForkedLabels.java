package dev.reelhouse.catalog.entries;

import dev.reelhouse.proto.registry.ForkSegmentsCall;
import dev.reelhouse.proto.registry.FrozenForkServiceGrpc;
import dev.reelhouse.service.Caller;
import dev.reelhouse.service.InternalChannels;
import dev.reelhouse.service.Scope;
import io.grpc.Context;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.stereotype.Component;

/** Gives a fork its own span table and curations, which hold the rows of its segments alone. */
@Component
final class ForkedLabels {
  private static final Logger LOG = LoggerFactory.getLogger(ForkedLabels.class);

  private final EntryFinder entries;
  private final Catalog catalog;
  private final LabelCopier copier;
  private final FrozenForkServiceGrpc.FrozenForkServiceBlockingStub registry;

  ForkedLabels(
      EntryFinder entries, Catalog catalog, LabelCopier copier, InternalChannels channels) {
    this.entries = entries;
    this.catalog = catalog;
    this.copier = copier;
    this.registry = FrozenForkServiceGrpc.newBlockingStub(channels.registry());
  }

  /** Makes the tables and then runs {@code createFork}. If either fails, the tables are deleted. */
  void copyThen(Entry source, Entry fork, Runnable createFork) {
    List<Entry> tables = entries.labelTablesOf(source);
    List<Entry> made = new ArrayList<>();
    // A limited token reaches the tables only through the fork, which has no entry yet.
    Caller caller = Caller.current();
    Context unlimited = new Caller(caller.user(), caller.traceId(), Scope.ALL).context();
    try {
      if (!tables.isEmpty()) {
        unlimited.run(() -> copy(tables, source, fork, made));
      }
      createFork.run();
    } catch (RuntimeException e) {
      unlimited.fork().run(() -> made.forEach(this::deleteQuietly));
      throw e;
    }
  }

  private void copy(List<Entry> tables, Entry source, Entry fork, List<Entry> made) {
    Set<String> segmentIds = new HashSet<>();
    registry
        .listForkSegments(ForkSegmentsCall.newBuilder().setStorageId(fork.storageId()).build())
        .forEachRemaining(part -> segmentIds.addAll(part.getIdsList()));
    for (Entry table : tables) {
      String name =
          table
              .name()
              .replace(LabelTables.spansName(source.id()), LabelTables.spansName(fork.id()))
              .replace(
                  LabelTables.curationPrefix(source.id()), LabelTables.curationPrefix(fork.id()));
      copier.copy(table, name, fork.id(), segmentIds, made::add);
    }
    if (fork.isFrozen()) {
      made.forEach(table -> catalog.freezeTable(table.id()));
    }
  }

  private void deleteQuietly(Entry table) {
    try {
      catalog.delete(table.id());
    } catch (RuntimeException e) {
      LOG.warn("The table of a fork that failed could not be deleted: {}", table.name(), e);
    }
  }
}
