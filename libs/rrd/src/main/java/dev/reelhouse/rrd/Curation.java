package dev.reelhouse.rrd;

import com.google.common.hash.Hashing;
import dev.reelhouse.arrow.Fields;
import dev.reelhouse.common.ReelhouseException;
import dev.reelhouse.common.Tuid;
import dev.reelhouse.rrd.schema.Timeline;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.arrow.vector.types.pojo.Schema;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The layout of the table in which the SDK's {@code Curation} keeps a dataset's chosen spans. */
public record Curation(Tuid dataset, String tag) {
  public Curation {
    if (tag.isBlank()) {
      throw ReelhouseException.invalid("A curation's tag must not be empty");
    }
  }

  public String tableName() {
    String hash = Hashing.sha256().hashString(tag, StandardCharsets.UTF_8).toString();
    return ("curation_" + dataset + "_" + hash).toLowerCase(Locale.ROOT);
  }

  public Schema schema(Timeline timeline, long spans) {
    ObjectNode type = JsonMapper.shared().createObjectNode().put("kind", timeline.kind().label());
    if (timeline.kind() == Timeline.Kind.TIMESTAMP) {
      type.putNull("timezone");
    }
    return new Schema(
        List.of(
            Fields.optional("segment_id", Fields.UTF8),
            Fields.optional("start", timeline.kind().type()),
            Fields.optional("end", timeline.kind().type())),
        Map.of(
            "manifest_format_version", "3",
            "dataset_id", dataset.toString(),
            "index_name", timeline.name(),
            "index_type", type.toString(),
            "rerun:curation:tag", tag,
            "rerun:curation:num_rows", Long.toString(spans)));
  }
}
