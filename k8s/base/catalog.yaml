apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: catalog }
  template:
    metadata:
      labels: { app.kubernetes.io/component: catalog }
    spec:
      containers:
        - name: service
          command: [reelhouse, service, catalog]
          ports:
            - { name: grpc, containerPort: 9090 }
          env:
            - name: SPRING_DATASOURCE_PASSWORD
              valueFrom: { secretKeyRef: { name: reelhouse, key: database-password } }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: catalog
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: catalog }
---
apiVersion: v1
kind: Service
metadata:
  name: catalog
spec:
  # Headless: callers get every replica's address, and balance each call themselves.
  clusterIP: None
  selector: { app.kubernetes.io/component: catalog }
  ports:
    - { name: grpc, port: 9090, targetPort: grpc }
