package dev.reelhouse.registry.erase;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import dev.reelhouse.common.RandomIds;
import dev.reelhouse.proto.tasks.RefreshFindings;
import dev.reelhouse.registry.TestRegistry;
import dev.reelhouse.registry.tasks.Tasks;
import dev.reelhouse.tasks.Task;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.springframework.jdbc.core.simple.JdbcClient;

class MentionsTest {
  private final TestRegistry registry = TestRegistry.first();
  private final Tasks tasks = registry.bean(Tasks.class);
  private final long dataset = RandomIds.next();

  @Test
  void aResultThatWasRemovedDoesNotReadAsAnEmptyReport() {
    ByteString findings =
        RefreshFindings.newBuilder().addProblems("alice.rrd is gone").build().toByteString();
    String naming = succeeded("", findings);
    String withoutResult = succeeded("alice", ByteString.EMPTY);

    registry.bean(Mentions.class).redactTasks(Set.of(dataset), List.of("alice"));

    assertThatThrownBy(() -> tasks.findInAnyScope(naming).result(RefreshFindings.parser()))
        .hasMessageContaining("an erasure has removed its result");
    assertThatThrownBy(() -> tasks.await(naming))
        .hasMessageContaining("an erasure has removed its result");
    assertThat(tasks.findInAnyScope(withoutResult).subject()).isEqualTo("(erased)");
    assertThat(tasks.await(withoutResult)).isEmpty();
  }

  private String succeeded(String subject, ByteString result) {
    String id = tasks.submit(dataset, Task.pending("unhandled", subject, ByteString.EMPTY));
    registry
        .bean(JdbcClient.class)
        .sql("UPDATE registry.tasks SET status = 'success', result = ? WHERE id = ?")
        .params(result.toByteArray(), id)
        .update();
    return id;
  }
}
