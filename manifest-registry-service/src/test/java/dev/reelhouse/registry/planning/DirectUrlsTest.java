package dev.reelhouse.registry.planning;

import static org.assertj.core.api.Assertions.assertThat;

import dev.reelhouse.storage.DirectUrl;
import java.net.URI;
import java.time.Duration;
import java.time.Instant;
import org.junit.jupiter.api.Test;

class DirectUrlsTest {
  private static final URI URL = URI.create("https://bucket.example/a.rrd");

  @Test
  void aUrlStatesItsRealExpiryAndIsLeftOutWhenThatIsNear() {
    assertThat(DirectUrls.grant(new DirectUrl(URL, Duration.ofMinutes(45)), Instant.EPOCH))
        .isEqualTo(new DirectUrls.Grant(URL.toString(), 45 * 60));
    assertThat(DirectUrls.grant(new DirectUrl(URL, Duration.ofMinutes(6)), Instant.EPOCH)).isNull();
  }
}
