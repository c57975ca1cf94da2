# The three services, PostgreSQL and SeaweedFS. docs/deployment.md says how to get a token.
name: reelhouse

x-image: &image
  image: reelhouse:0.1.0
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # Native libraries are unpacked here, and loaded from here.
  tmpfs: ["/tmp:exec,mode=1777,size=512m"]

x-service: &service
  <<: *image
  restart: unless-stopped
  # A third is heap. The rest leaves room for Lance and the converters, which are child processes.
  mem_limit: 3g
  stop_grace_period: 60s
  healthcheck:
    test: [CMD, curl, -fsS, "http://127.0.0.1:8081/actuator/health/readiness"]
    interval: 5s
    timeout: 5s
    start_period: 180s

x-environment: &environment
  REELHOUSE_WARM_UP: 2m
  SPRING_CONFIG_IMPORT: configtree:/secrets/internal/,configtree:/secrets/metrics/
  MANAGEMENT_SERVER_ADDRESS: 0.0.0.0
  MANAGEMENT_SERVER_PORT: "8081"
  REELHOUSE_STORAGE: s3://reelhouse/managed
  REELHOUSE_ALLOW: s3://reelhouse/recordings
  REELHOUSE_CACHE_DIR: /var/cache/reelhouse
  REELHOUSE_CATALOG_TARGET: catalog:9090
  REELHOUSE_REGISTRY_TARGET: registry:9090
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_REGION: us-east-1
  AWS_SHARED_CREDENTIALS_FILE: /secrets/s3/credentials

x-internal-service: &internal-service
  <<: *service
  environment: &internal-environment
    <<: *environment
    SPRING_CONFIG_IMPORT: configtree:/secrets/internal/,configtree:/secrets/metrics/,configtree:/secrets/database/
    SPRING_GRPC_SERVER_ADDRESS: 0.0.0.0
    SPRING_GRPC_SERVER_PORT: "9090"
    SPRING_DATASOURCE_URL: jdbc:postgresql://postgres:5432/postgres
    SPRING_DATASOURCE_USERNAME: postgres
  volumes:
    - /var/cache/reelhouse
    - internal-secret:/secrets/internal:ro
    - metrics-secret:/secrets/metrics:ro
    - database-secret:/secrets/database:ro
    - s3-secret:/secrets/s3:ro
  depends_on:
    postgres: { condition: service_healthy }
    bucket: { condition: service_completed_successfully }

services:
  secrets:
    <<: *image
    build: .
    pull_policy: build
    user: "0"
    network_mode: none
    command: [make-secrets, /secrets]
    volumes:
      - internal-secret:/secrets/internal
      - metrics-secret:/secrets/metrics
      - database-secret:/secrets/database
      - s3-secret:/secrets/s3
      - token-keys:/secrets/tokens
      - grafana-secret:/secrets/grafana

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD_FILE: /secrets/database/spring.datasource.password
    volumes:
      - postgres:/var/lib/postgresql
      - database-secret:/secrets/database:ro
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 5s
      start_period: 60s
    depends_on:
      secrets: { condition: service_completed_successfully }

  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Most of its ports take no credentials, so it has no network. `s3` reaches it by a Unix socket.
    network_mode: none
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.localSocket=/data/s3.sock
      - -s3.port.iceberg=0
      - -s3.config=/secrets/s3/seaweedfs.json
    volumes:
      - s3:/data
      - s3-secret:/secrets/s3:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s
    depends_on:
      secrets: { condition: service_completed_successfully }

  # SeaweedFS does not sync what it acknowledges. This syncs its folder before each reply.
  s3:
    <<: *image
    restart: unless-stopped
    user: "1000"
    command: [reelhouse, syncing-proxy, --host, 0.0.0.0, --port, "8333", --socket, /data/s3.sock, --folder, /data]
    environment:
      JAVA_OPTS: -Xmx128m
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["s3:/data:ro"]
    healthcheck:
      test: [CMD, curl, -fsS, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s
    depends_on:
      seaweedfs: { condition: service_healthy }

  bucket:
    <<: *image
    command: [make-bucket, reelhouse, /opt/reelhouse/examples/recordings, recordings/example]
    environment:
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_ACCESS_KEY_ID: reelhouse
      S3_SECRET_KEY_FILE: /secrets/s3/secret-key
    volumes: ["s3-secret:/secrets/s3:ro"]
    depends_on:
      s3: { condition: service_healthy }

  catalog:
    <<: *internal-service
    command: [reelhouse, service, catalog]

  registry:
    <<: *internal-service
    command: [reelhouse, service, registry]
    environment:
      <<: *internal-environment
      REELHOUSE_VECTOR_API: "on"

  gateway:
    <<: *service
    command: [reelhouse, service, gateway]
    environment:
      <<: *environment
      REELHOUSE_HOST: 0.0.0.0
      REELHOUSE_PORT: "51234"
      REELHOUSE_AUTH_ENABLED: "true"
      REELHOUSE_AUTH_KEY_FILE: /secrets/tokens/keys
      REELHOUSE_DRAIN_TIMEOUT: 30s
    ports: ["${REELHOUSE_PUBLISH:-127.0.0.1:51234}:51234"]
    volumes:
      - /var/cache/reelhouse
      - internal-secret:/secrets/internal:ro
      - metrics-secret:/secrets/metrics:ro
      - s3-secret:/secrets/s3:ro
      - token-keys:/secrets/tokens:ro
    depends_on:
      catalog: { condition: service_healthy }
      registry: { condition: service_healthy }

  example:
    <<: *image
    command: [add-example, /secrets/tokens/keys, "s3://reelhouse/recordings/example/"]
    environment:
      REELHOUSE_URL: rerun+http://gateway:51234
    volumes: ["token-keys:/secrets/tokens:ro"]
    depends_on:
      gateway: { condition: service_healthy }

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    # Prometheus takes no credentials, so it stays on loopback. Grafana shares its network.
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - metrics-secret:/secrets/metrics:ro
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]
      interval: 5s
    depends_on:
      secrets: { condition: service_completed_successfully }

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana/password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/reelhouse.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    network_mode: service:prometheus
    volumes:
      - ./deploy/grafana:/etc/grafana/provisioning:ro
      - grafana-secret:/secrets/grafana:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 60s
    depends_on:
      secrets: { condition: service_completed_successfully }
      prometheus: { condition: service_healthy }

volumes:
  postgres:
  s3:
  prometheus:
  internal-secret:
  metrics-secret:
  database-secret:
  s3-secret:
  token-keys:
  grafana-secret:
