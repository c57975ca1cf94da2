apiVersion: apps/v1
kind: Deployment
metadata:
  name: registry
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: registry }
  template:
    metadata:
      labels: { app.kubernetes.io/component: registry }
    spec:
      containers:
        - name: service
          command: [reelhouse, service, registry]
          ports:
            - { name: grpc, containerPort: 9090 }
          env:
            - { name: REELHOUSE_VECTOR_API, value: "on" }
            - name: SPRING_DATASOURCE_PASSWORD
              valueFrom: { secretKeyRef: { name: reelhouse, key: database-password } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: registry
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: registry }
---
apiVersion: v1
kind: Service
metadata:
  name: registry
spec:
  # Headless: callers get every replica's address, and balance each call themselves.
  clusterIP: None
  selector: { app.kubernetes.io/component: registry }
  ports:
    - { name: grpc, port: 9090, targetPort: grpc }
