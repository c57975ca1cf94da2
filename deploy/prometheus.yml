global:
  scrape_interval: 15s

scrape_configs:
  - job_name: reelhouse
    metrics_path: /actuator/prometheus
    authorization:
      credentials_file: /secrets/metrics/reelhouse.metrics-secret
    static_configs:
      - targets: ["gateway:8081", "catalog:8081", "registry:8081"]
