package dev.reelhouse.service.database;

import com.zaxxer.hikari.HikariDataSource;
import dev.reelhouse.service.CallSettings;
import java.util.Map;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.context.properties.bind.Bindable;
import org.springframework.boot.context.properties.bind.Binder;
import org.springframework.boot.jdbc.autoconfigure.JdbcConnectionDetails;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.env.Environment;

/** Makes Spring Boot's connection pool take its connections from {@link Sessions}. */
@Configuration(proxyBeanMethods = false)
@EnableConfigurationProperties(DatabaseSettings.class)
public class DatabaseConfiguration {
  /** Under this name it replaces Spring Boot's own check, which would wait for the pool. */
  @Bean
  Heartbeat dbHealthIndicator(
      JdbcConnectionDetails server,
      DatabaseSettings settings,
      CallSettings calls,
      Environment environment) {
    Map<String, String> driverProperties =
        Binder.get(environment)
            .bind(
                "spring.datasource.hikari.data-source-properties",
                Bindable.mapOf(String.class, String.class))
            .orElseGet(Map::of);
    Sessions sessions = new Sessions(server, driverProperties, settings, calls.silenceTimeout());
    return new Heartbeat(sessions, calls.silenceTimeout());
  }

  @Bean
  static BeanPostProcessor poolOfSessions(ObjectProvider<Heartbeat> heartbeat) {
    return new BeanPostProcessor() {
      @Override
      public Object postProcessAfterInitialization(Object bean, String name) {
        if (bean instanceof HikariDataSource pool) {
          pool.setDataSource(heartbeat.getObject().sessions());
          heartbeat.getObject().start();
        }
        return bean;
      }
    };
  }
}
