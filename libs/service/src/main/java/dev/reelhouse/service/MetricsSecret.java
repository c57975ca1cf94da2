package dev.reelhouse.service;

import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.servlet.Filter;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.security.MessageDigest;
import java.util.Objects;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.actuate.autoconfigure.web.ManagementContextConfiguration;
import org.springframework.boot.actuate.autoconfigure.web.ManagementContextType;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;

/** Asks for a bearer secret on the management port, but for the probes, which cannot send one. */
@ManagementContextConfiguration(value = ManagementContextType.CHILD, proxyBeanMethods = false)
@ConditionalOnProperty("reelhouse.metrics-secret")
final class MetricsSecret {
  @Bean
  Filter metricsSecretFilter(@Value("${reelhouse.metrics-secret}") String secret) {
    byte[] expected = ("Bearer " + secret).getBytes(UTF_8);
    return (request, response, chain) -> {
      HttpServletRequest http = (HttpServletRequest) request;
      byte[] sent = Objects.toString(http.getHeader("Authorization"), "").getBytes(UTF_8);
      if (http.getRequestURI().matches("/actuator/health(/liveness|/readiness)?")
          || MessageDigest.isEqual(sent, expected)) {
        chain.doFilter(request, response);
      } else {
        ((HttpServletResponse) response).setStatus(HttpServletResponse.SC_UNAUTHORIZED);
      }
    };
  }
}
