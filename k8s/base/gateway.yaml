apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
spec:
  selector:
    matchLabels: { app.kubernetes.io/component: gateway }
  template:
    metadata:
      labels: { app.kubernetes.io/component: gateway }
    spec:
      containers:
        - name: service
          command: [reelhouse, service, gateway]
          ports:
            - { name: grpc, containerPort: 51234 }
          env:
            - { name: REELHOUSE_HOST, value: 0.0.0.0 }
            - { name: REELHOUSE_PORT, value: "51234" }
            - { name: REELHOUSE_AUTH_ENABLED, value: "true" }
            - { name: REELHOUSE_AUTH_KEY_FILE, value: /secrets/tokens/keys }
            - { name: REELHOUSE_DRAIN_TIMEOUT, value: 60s }
          volumeMounts:
            - { name: tokens, mountPath: /secrets/tokens, readOnly: true }
      volumes:
        - name: tokens
          secret:
            secretName: reelhouse
            items: [{ key: token-keys, path: keys }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/component: gateway }
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app.kubernetes.io/component: gateway }
  ports:
    - { name: grpc, port: 51234, targetPort: grpc }
