package dev.reelhouse.cli.training;

import dev.reelhouse.common.RandomIds;
import dev.reelhouse.proto.chroma.CollectionIds;
import dev.reelhouse.proto.chroma.CompactorGrpc;
import dev.reelhouse.proto.chroma.RebuildRequest;
import io.grpc.Channel;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import org.springframework.http.MediaType;
import org.springframework.http.client.SimpleClientHttpRequestFactory;
import org.springframework.web.client.RestClient;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The part of a {@link TrainingRun} that fills a collection, builds its graph and searches it. */
final class SearchTraining {
  private static final String COLLECTIONS =
      "/api/v2/tenants/default_tenant/databases/default_database/collections";
  private static final int DIMENSIONS = 128;

  private final JsonMapper json = new JsonMapper();
  private final SplittableRandom random = new SplittableRandom(0);
  private final RestClient http;

  SearchTraining(String address) {
    http =
        RestClient.builder()
            .baseUrl("http://" + address)
            .requestFactory(new SimpleClientHttpRequestFactory())
            .build();
  }

  /** Returns the number of hits. */
  int run(Channel channel, int rounds) {
    String id =
        post(COLLECTIONS, Map.of("name", RandomIds.toHex(RandomIds.next()))).get("id").asString();
    String path = COLLECTIONS + "/" + id;
    List<Integer> numbers = IntStream.range(0, 2 * rounds).boxed().toList();
    post(
        path + "/add",
        Map.of(
            "ids", numbers.stream().map(String::valueOf).toList(),
            "embeddings", numbers.stream().map(_ -> vector()).toList(),
            "documents", numbers.stream().map(n -> "record " + n).toList(),
            "metadatas", numbers.stream().map(n -> Map.of("n", n)).toList()));
    var rebuild = RebuildRequest.newBuilder().setIds(CollectionIds.newBuilder().addIds(id));
    var _ = CompactorGrpc.newBlockingStub(channel).rebuild(rebuild.build());
    int hits = 0;
    for (int round = 0; round < rounds; round++) {
      Map<String, Object> query = new HashMap<>(Map.of("query_embeddings", List.of(vector())));
      if (round % 2 == 0) {
        query.put("where", Map.of("n", Map.of("$lt", round)));
      }
      hits += post(path + "/query", query).get("ids").get(0).size();
    }
    return hits;
  }

  /** Near a line, where a graph does well. */
  private double[] vector() {
    double place = random.nextDouble(10);
    return random.doubles(DIMENSIONS, place, place + 1).toArray();
  }

  private JsonNode post(String path, Object body) {
    return json.readTree(
        http.post()
            .uri(path)
            .contentType(MediaType.APPLICATION_JSON)
            .body(json.writeValueAsBytes(body))
            .retrieve()
            .body(byte[].class));
  }
}
