package dev.reelhouse.gateway.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.linecorp.armeria.common.AggregatedHttpResponse;
import com.linecorp.armeria.common.HttpStatus;
import com.linecorp.armeria.common.RequestHeaders;
import com.linecorp.armeria.common.auth.AuthToken;
import dev.reelhouse.gateway.TestGateway;
import dev.reelhouse.gateway.access.Permissions;
import dev.reelhouse.gateway.access.Rule;
import dev.reelhouse.gateway.access.TokenKeys;
import dev.reelhouse.proto.access.TokenInfo;
import dev.reelhouse.proto.catalog.CatalogAccessServiceGrpc;
import dev.reelhouse.proto.catalog.TokenStanding;
import dev.reelhouse.proto.cloud.GetWriteAccessGrantRequest;
import dev.reelhouse.proto.cloud.HttpHeader;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc;
import dev.reelhouse.proto.cloud.RerunCloudServiceGrpc.RerunCloudServiceBlockingStub;
import dev.reelhouse.proto.cloud.WhoAmIRequest;
import dev.reelhouse.proto.cloud.WhoAmIResponse;
import dev.reelhouse.service.Rpcs;
import dev.reelhouse.service.Scope;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Goes through every route of every protocol, so a new one is tested as soon as it exists. */
class AdmissionTest {
  private static final Scope SOME = new Scope(List.of("team.*"), List.of());

  @TempDir static Path folder;
  private static TestGateway gateway;
  private static TokenKeys keys;

  private static final class NothingRevoked
      extends CatalogAccessServiceGrpc.CatalogAccessServiceImplBase {
    @Override
    public void resolveToken(TokenInfo token, StreamObserver<TokenStanding> reply) {
      reply.onNext(TokenStanding.getDefaultInstance());
      reply.onCompleted();
    }
  }

  @BeforeAll
  static void start() {
    keys = TokenKeys.inDataDir(folder).createIfMissing();
    gateway =
        new TestGateway(
            folder,
            List.of(new NothingRevoked()),
            "reelhouse.auth.enabled=true",
            "reelhouse.auth.key-file=" + keys.file(),
            "reelhouse.audit-file=" + folder.resolve("audit.log"),
            "reelhouse.max-message-size=2MB");
  }

  @AfterAll
  static void stop() {
    gateway.close();
  }

  @Test
  void onlyTheseRoutesNeedNoToken() {
    assertThat(routes(rule -> rule == Rule.ANYONE).map(Routes.Route::path))
        .containsExactlyInAnyOrder(
            "/version",
            "/upload",
            "/",
            "prefix:/console/",
            "prefix:/console/preact/",
            "prefix:/console/uplot/",
            "prefix:/console/player/",
            "/console/rerun/re_viewer.js",
            "/console/rerun/re_viewer_bg.wasm",
            "/api/v2/heartbeat",
            "/api/v2/healthcheck",
            "/api/v2/version",
            "/api/v2/pre-flight-checks",
            "/grpc.health.v1.Health/Check",
            "/grpc.health.v1.Health/Watch",
            "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo");
    assertThat(gateway.http().get("/version").status()).isEqualTo(HttpStatus.OK);
    var health = gateway.grpc("gproto+h2c").build(HealthGrpc.HealthBlockingStub.class);
    assertThat(health.check(HealthCheckRequest.getDefaultInstance()).getStatus())
        .isEqualTo(HealthCheckResponse.ServingStatus.SERVING);
  }

  @Test
  void everyOtherRouteRefusesACallerWithoutAValidToken() {
    String foreign =
        token(TokenKeys.inDataDir(folder.resolve("other")).createIfMissing(), true, SOME);

    for (String token : List.of("", "junk", foreign)) {
      assertAllRefuse(rule -> rule != Rule.ANYONE, token, HttpStatus.UNAUTHORIZED);
    }
  }

  @Test
  void aReadTokenCannotWriteAndALimitedOneCannotSpanEntries() {
    assertAllRefuse(Rule::writes, token(keys, false, Scope.ALL), HttpStatus.FORBIDDEN);
    assertAllRefuse(
        rule -> rule == Rule.READ_ALL || rule == Rule.WRITE_ALL,
        token(keys, true, SOME),
        HttpStatus.FORBIDDEN);
  }

  @Test
  void aSendTokenReachesNothingButLiveStreams() {
    Instant now = Instant.now();
    String token =
        keys.sign(new Permissions("robot", true, SOME, true), List.of(), now, now.plusSeconds(600));
    assertAllRefuse(rule -> rule != Rule.SEND && rule != Rule.ANYONE, token, HttpStatus.FORBIDDEN);
  }

  @Test
  void anRpcWhoseNameSaysThatItWritesHasARuleToMatch() {
    Pattern writing =
        Pattern.compile(
            "\\w/(Create|Update|Delete|Register|Unregister|Write|Set|Apply|Cancel|Complete|Abort|DoPut|Do\\w*Maintenance)");

    assertThat(routes(rule -> !rule.writes()).map(Routes.Route::path))
        .noneMatch(writing.asPredicate());
  }

  @Test
  void anRpcWithoutARuleStopsTheServerFromStarting() {
    var service = new Rpcs(RerunCloudServiceGrpc.getServiceDescriptor()).refuseTheRest().build();

    assertThatThrownBy(
            () ->
                new Routes(1, new UnreadReplies(Duration.ofHours(1)))
                    .grpc(service, name -> name.equals("WhoAmI") ? null : Rule.READ))
        .hasMessageContaining("WhoAmI has no access rule");
  }

  @Test
  void aTokenLastsUntilItExpiresOrItsKeyIsRetired() {
    Instant now = Instant.now();
    String old = token(keys, false, SOME);
    String oldKey = keys.ids().getFirst();
    keys.rotate();
    String current = token(keys, true, SOME);
    assertThat(whoAmI(old).getCanWrite()).isFalse();

    keys.retire(oldKey);

    await()
        .untilAsserted(() -> assertThatThrownBy(() -> whoAmI(old)).hasMessageContaining("retired"));
    assertThat(whoAmI(current).getUserId()).isEqualTo("tester");
    String expired =
        keys.sign(
            new Permissions("tester", true, SOME),
            List.of(),
            now.minusSeconds(9),
            now.minusSeconds(1));
    assertThatThrownBy(() -> whoAmI(expired)).hasMessageContainingAll("UNAUTHENTICATED", "expired");
    assertThatThrownBy(() -> keys.retire(keys.ids().getFirst())).hasMessageContaining("only one");
  }

  @Test
  void anOversizedMessageIsRefusedByName() {
    var request = GetWriteAccessGrantRequest.newBuilder().setKey("k".repeat(3 << 20)).build();

    assertThatThrownBy(() -> redap(token(keys, true, SOME)).getWriteAccessGrant(request))
        .hasMessageContaining("larger than its limit");
  }

  @Test
  void anUploadIsAuditedWithItsUserAndWithoutItsSecrets() throws IOException {
    String token = token(keys, true, SOME);
    var reply =
        redap(token)
            .getWriteAccessGrant(GetWriteAccessGrantRequest.newBuilder().setKey("a").build());
    HttpHeader ticket = reply.getGrant().getHttpRequest().getHeaders(0);

    gateway
        .http()
        .prepare()
        .put("/upload")
        .header(ticket.getName(), ticket.getValue())
        .content("x")
        .execute();

    Path log = folder.resolve("audit.log");
    String done = "\"outcome\":\"200\",\"user\":\"tester\",\"action\":\"PUT /upload\"";
    await().untilAsserted(() -> assertThat(log).content().contains(done, reply.getStorageUrl()));
    assertThat(log).content().doesNotContain(token, ticket.getValue());
    assertThat(Path.of(URI.create(reply.getStorageUrl()))).hasContent("x");
  }

  private static Stream<Routes.Route> routes(Predicate<Rule> rule) {
    return gateway.bean(PublicServer.class).routes().stream()
        .filter(route -> rule.test(route.rule()));
  }

  private static void assertAllRefuse(Predicate<Rule> rule, String token, HttpStatus status) {
    assertThat(routes(rule))
        .isNotEmpty()
        .allSatisfy(
            route -> {
              String path = route.path().replaceFirst("^\\w+:", "").replaceAll("\\{[^}]*}", "x");
              AggregatedHttpResponse response =
                  gateway
                      .http()
                      .execute(
                          RequestHeaders.of(
                              route.method(), path, "authorization", "Bearer " + token));
              assertThat(response.status()).as(path).isEqualTo(status);
            });
  }

  private static String token(TokenKeys signer, boolean canWrite, Scope scope) {
    Instant now = Instant.now();
    return signer.sign(
        new Permissions("tester", canWrite, scope), List.of(), now, now.plusSeconds(600));
  }

  private static RerunCloudServiceBlockingStub redap(String token) {
    return gateway
        .grpc("gproto+h2c")
        .auth(AuthToken.ofOAuth2(token))
        .build(RerunCloudServiceBlockingStub.class);
  }

  private static WhoAmIResponse whoAmI(String token) {
    return redap(token).whoAmI(WhoAmIRequest.getDefaultInstance());
  }
}
