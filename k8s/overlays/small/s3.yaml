apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: s3
spec:
  serviceName: s3
  selector:
    matchLabels: { app.kubernetes.io/component: s3 }
  template:
    metadata:
      labels: { app.kubernetes.io/component: s3 }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        # SeaweedFS does not sync what it acknowledges. This syncs its folder before each reply.
        - name: s3
          image: reelhouse
          command: [reelhouse, syncing-proxy, --host, 0.0.0.0, --port, "8333", --socket, /data/s3.sock, --folder, /data]
          env:
            - { name: JAVA_OPTS, value: -Xmx128m }
          readinessProbe:
            httpGet: { port: 8333, path: /healthz }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 384Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data, readOnly: true }
            - { name: tmp, mountPath: /tmp }
        - name: seaweedfs
          image: chrislusf/seaweedfs:4.18
          # Most of its ports take no credentials, so all stay on loopback.
          args:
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
            - -s3.port=8334
            - -s3.port.iceberg=0
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: { secretKeyRef: { name: reelhouse, key: s3-access-key } }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: { secretKeyRef: { name: reelhouse, key: s3-secret-key } }
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 100Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: s3
spec:
  selector: { app.kubernetes.io/component: s3 }
  ports: [{ port: 8333 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: s3
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/component: s3 }
  policyTypes: [Ingress]
  ingress:
    - ports: [{ port: 8333 }]
      from:
        - podSelector:
            matchExpressions: [{ key: app.kubernetes.io/component, operator: In, values: [gateway, catalog, registry, bucket] }]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: bucket
spec:
  # A Job cannot be changed, so it must be gone before the next release is applied.
  ttlSecondsAfterFinished: 60
  template:
    metadata:
      labels: { app.kubernetes.io/component: bucket }
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: bucket
          image: reelhouse
          command: [make-bucket, reelhouse]
          env:
            - { name: AWS_ENDPOINT_URL, value: "http://s3:8333" }
            - name: AWS_ACCESS_KEY_ID
              valueFrom: { secretKeyRef: { name: reelhouse, key: s3-access-key } }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: { secretKeyRef: { name: reelhouse, key: s3-secret-key } }
          resources:
            requests: { cpu: 10m, memory: 32Mi }
            limits: { memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
