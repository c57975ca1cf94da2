# What the three Deployments have in common.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-service
spec:
  # Longer than callers remember a name's addresses.
  minReadySeconds: 10
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8081"
        prometheus.io/path: /actuator/prometheus
    spec:
      serviceAccountName: reelhouse
      # Variables such as REELHOUSE_PORT=tcp://... would be read as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: service
          image: reelhouse
          envFrom:
            - configMapRef: { name: reelhouse }
          env:
            - name: REELHOUSE_INTERNAL_SECRET
              valueFrom: { secretKeyRef: { name: reelhouse, key: internal-secret } }
            - name: REELHOUSE_METRICS_SECRET
              valueFrom: { secretKeyRef: { name: reelhouse, key: metrics-secret } }
            # Without these two, the AWS SDK uses the service account's role.
            - name: AWS_ACCESS_KEY_ID
              valueFrom: { secretKeyRef: { name: reelhouse, key: s3-access-key, optional: true } }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: { secretKeyRef: { name: reelhouse, key: s3-secret-key, optional: true } }
          ports:
            - { name: management, containerPort: 8081 }
          startupProbe:
            httpGet: { port: management, path: /actuator/health/liveness }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { port: management, path: /actuator/health/liveness }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { port: management, path: /actuator/health/readiness }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Goes on serving until the pod's address is out of every Service.
            preStop:
              sleep: { seconds: 10 }
          resources:
            requests: { cpu: 250m, memory: 1Gi, ephemeral-storage: 2Gi }
            limits: { memory: 3Gi, ephemeral-storage: 24Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: cache, mountPath: /var/cache/reelhouse }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: cache, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
