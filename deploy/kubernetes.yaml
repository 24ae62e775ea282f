# Replicas that share one index volume. They need two secrets:
#   kubectl create secret tls nearword-tls --cert=server.pem --key=server.key
#   kubectl create secret generic nearword-token --from-file=token
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: nearword-index
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 10Gi
---
# Headless, so that DNS lists every ready pod and clients balance over them.
apiVersion: v1
kind: Service
metadata:
  name: nearword
spec:
  clusterIP: None
  selector:
    app: nearword
  ports:
    - {name: grpc, port: 50051}
    - {name: http, port: 8080}
    - {name: metrics, port: 9090}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nearword
spec:
  selector:
    matchLabels:
      app: nearword
  # Cluster DNS can be 30 s stale. A rollout waits until clients can know of each new pod.
  minReadySeconds: 35
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels:
        app: nearword
    spec:
      # Otherwise the service above would set variables such as NEARWORD_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # Covers preStop, and then the 20 s that calls in flight may take.
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: nearword
          image: nearword:0.3.0
          args: [serve]
          env:
            - {name: NEARWORD_INDEX, value: /data/index}
            - {name: NEARWORD_ADDRESS, value: "0.0.0.0:50051"}
            - {name: NEARWORD_HTTP_ADDRESS, value: "0.0.0.0:8080"}
            - {name: NEARWORD_HEALTH_ADDRESS, value: "0.0.0.0:50052"}
            - {name: NEARWORD_METRICS_ADDRESS, value: "0.0.0.0:9090"}
            - {name: NEARWORD_TLS_CERT, value: /secrets/tls/tls.crt}
            - {name: NEARWORD_TLS_KEY, value: /secrets/tls/tls.key}
            - {name: NEARWORD_TOKEN_FILE, value: /secrets/token/token}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          # The kubelet's gRPC probes speak no TLS, hence the health address.
          startupProbe:
            grpc: {port: 50052}
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            grpc: {port: 50052}
            periodSeconds: 2
          livenessProbe:
            grpc: {port: 50052}
            timeoutSeconds: 5
            failureThreshold: 6
          # A pod that is leaving keeps answering for as long as stale DNS may name it.
          lifecycle:
            preStop:
              exec: {command: [sleep, "35"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: index, mountPath: /data, readOnly: true}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            - {name: token, mountPath: /secrets/token, readOnly: true}
            # Keeps the kernels, if this node's CPU is not the one that built the image.
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: index, persistentVolumeClaim: {claimName: nearword-index}}
        - {name: tls, secret: {secretName: nearword-tls}}
        - {name: token, secret: {secretName: nearword-token}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: nearword
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: nearword}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nearword
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: nearword
