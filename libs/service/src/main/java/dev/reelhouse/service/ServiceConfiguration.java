package dev.reelhouse.service;

import com.google.common.util.concurrent.MoreExecutors;
import dev.reelhouse.storage.AllowedRoots;
import dev.reelhouse.storage.BucketAccess;
import dev.reelhouse.storage.Location;
import dev.reelhouse.storage.Storage;
import io.grpc.inprocess.InProcessServerBuilder;
import java.time.Clock;
import java.time.Duration;
import java.util.List;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.ConfigurationPropertiesBinding;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.grpc.server.autoconfigure.GrpcServerExecutorProvider;
import org.springframework.context.ApplicationEventPublisher;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.convert.converter.Converter;
import org.springframework.core.env.Environment;
import org.springframework.grpc.client.GrpcChannelFactory;
import org.springframework.grpc.server.GlobalServerInterceptor;
import org.springframework.grpc.server.InProcessGrpcServerFactory;
import org.springframework.grpc.server.lifecycle.GrpcServerLifecycle;
import org.springframework.grpc.server.service.GrpcServiceConfigurer;
import org.springframework.grpc.server.service.GrpcServiceDiscoverer;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/** The beans that every service needs. Its {@code BindableService} beans are served internally. */
@Configuration(proxyBeanMethods = false)
@EnableConfigurationProperties({CallSettings.class, StorageSettings.class, UpkeepSettings.class})
@Import(MemoryConfiguration.class)
public class ServiceConfiguration {
  private static final String IN_PROCESS_NAME = "spring.grpc.server.inprocess.name";

  @Bean
  @ConfigurationPropertiesBinding
  static Converter<String, Location> locationConverter() {
    return Location::ofPathOrUrl;
  }

  @Bean
  Clock clock() {
    return Clock.systemUTC();
  }

  /** Lazy, because the gateway has no database. */
  @Bean
  @Lazy
  TransactionTemplate transactions(PlatformTransactionManager manager) {
    return new TransactionTemplate(manager);
  }

  @Bean
  AllowedRoots allowedRoots(StorageSettings settings) {
    return settings.allowedRoots();
  }

  @Bean
  CallerRoots callerRoots(AllowedRoots roots, StorageSettings settings) {
    return new CallerRoots(roots, settings.root());
  }

  @Bean
  Storage storage(AllowedRoots roots, StorageSettings settings) {
    return new Storage(
        roots, new BucketAccess(settings.publicBuckets(), settings.requesterPaysBuckets()));
  }

  @Bean
  StorageHealth managedStorageHealthIndicator(Storage storage, StorageSettings settings) {
    return new StorageHealth(storage, settings.root());
  }

  @Bean
  DiskSpace diskHealthIndicator(StorageSettings settings) {
    return new DiskSpace(settings);
  }

  @Bean
  @GlobalServerInterceptor
  InternalCalls internalCalls(Environment environment, CallSettings settings) {
    String property = "reelhouse.internal-secret";
    // Several gateways call one service, and a public call may make several internal ones.
    OpenCalls openCalls = new OpenCalls(4 * settings.maxOpenCalls(), settings.stallTimeout());
    return new InternalCalls(
        Required.setting(environment.getProperty(property), property), openCalls);
  }

  @Bean
  InternalChannels internalChannels(
      GrpcChannelFactory factory,
      InternalCalls calls,
      CallSettings settings,
      Environment environment) {
    return new InternalChannels(factory, calls, settings, environment);
  }

  /** {@link Rpcs} moves each call to a worker thread itself. */
  @Bean
  GrpcServerExecutorProvider directExecutor() {
    return MoreExecutors::directExecutor;
  }

  /**
   * Spring Boot has one switch for its in-process server and its port, so this stands in for the
   * former. It starts before the beans that call it, and stops after them.
   */
  @Bean
  @ConditionalOnProperty(IN_PROCESS_NAME)
  GrpcServerLifecycle inProcessGrpcServerLifecycle(
      GrpcServiceDiscoverer services,
      GrpcServiceConfigurer configurer,
      Environment environment,
      ApplicationEventPublisher events) {
    var factory =
        new InProcessGrpcServerFactory(
            environment.getRequiredProperty(IN_PROCESS_NAME),
            List.of(InProcessServerBuilder::directExecutor));
    services.findServices().forEach(s -> factory.addService(configurer.configure(s, factory)));
    return new GrpcServerLifecycle(factory, Duration.ofSeconds(2), events) {
      @Override
      public int getPhase() {
        return -1;
      }
    };
  }
}
