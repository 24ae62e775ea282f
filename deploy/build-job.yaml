# Builds a new version on the shared volume, which the running replicas then pick up:
#   kubectl create -f deploy/build-job.yaml
apiVersion: batch/v1
kind: Job
metadata:
  generateName: nearword-build-
spec:
  backoffLimit: 2
  ttlSecondsAfterFinished: 86400
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001}
      containers:
        - name: build
          image: nearword:0.3.0
          args: [build, glove.6B.100d, /data/index]
          env:
            - {name: XDG_CACHE_HOME, value: /data/cache}
          resources:
            requests: {cpu: "2", memory: 2Gi}
          volumeMounts:
            - {name: index, mountPath: /data}
      volumes:
        - {name: index, persistentVolumeClaim: {claimName: nearword-index}}
