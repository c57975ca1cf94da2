apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - namespace.yaml
  - account.yaml
  - catalog.yaml
  - registry.yaml
  - gateway.yaml
  - network.yaml

patches:
  - path: every-service.yaml
    target: { kind: Deployment }

# An overlay adds the database, the bucket and the allowed roots.
configMapGenerator:
  - name: reelhouse
    literals:
      - JAVA_OPTS=-XX:ActiveProcessorCount=4 -Dnetworkaddress.cache.ttl=5 -Dsun.net.inetaddr.ttl=5
      # The longest that a pod may take to warm up. It is not ready until then.
      - REELHOUSE_WARM_UP=2m
      - MANAGEMENT_SERVER_ADDRESS=0.0.0.0
      - MANAGEMENT_SERVER_PORT=8081
      - SPRING_GRPC_SERVER_ADDRESS=0.0.0.0
      - SPRING_GRPC_SERVER_PORT=9090
      - SPRING_GRPC_SERVER_SHUTDOWN_GRACEPERIOD=60s
      - SPRING_LIFECYCLE_TIMEOUTPERSHUTDOWNPHASE=70s
      - REELHOUSE_CATALOG_TARGET=catalog:9090
      - REELHOUSE_REGISTRY_TARGET=registry:9090
      - REELHOUSE_CACHE_DIR=/var/cache/reelhouse
      # With what is on its way to storage, this must stay below the pod's limit on ephemeral storage.
      - REELHOUSE_CACHE_SIZE=4GB
      - AWS_REGION=us-east-1
