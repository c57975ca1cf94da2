# Autoscaled replicas behind a load balancer with TLS. PostgreSQL and S3 are yours: replace each example.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reelhouse

images:
  - { name: reelhouse, newName: registry.example.com/reelhouse, newTag: 0.1.0 }

resources:
  - ../../base
  - autoscaling.yaml

patches:
  - path: every-service.yaml
    target: { kind: Deployment }
  - path: gateway.yaml

configMapGenerator:
  - name: reelhouse
    behavior: merge
    literals:
      - SPRING_DATASOURCE_URL=jdbc:postgresql://postgres.example.com:5432/reelhouse?sslmode=require
      - SPRING_DATASOURCE_USERNAME=reelhouse
      - AWS_REGION=us-east-1
      - REELHOUSE_STORAGE=s3://example-bucket/managed
      - REELHOUSE_ALLOW=s3://example-bucket/recordings
