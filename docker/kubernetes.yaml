# One node on SQLite. Push the image to your registry and name it below, then:
#   kubectl create secret generic taskpoold --from-literal=TASKPOOLD_TOKEN="$(openssl rand -hex 24)"
#   kubectl apply -f docker/kubernetes.yaml
# For more replicas, first add TASKPOOLD_STORE=postgres://… to the secret: with SQLite each would have its own tasks.
apiVersion: v1
kind: ConfigMap
metadata: {name: taskpoold}
data:
  taskpoold.yaml: |
    log_format: json
    pools:
      files: {core_size: 2, queue_capacity: 500}
    handlers:
      compress: {command: [gzip, -9], pool: files, timeout: 1m}
---
apiVersion: v1
kind: Service
metadata: {name: taskpoold}
spec:
  selector: {app.kubernetes.io/name: taskpoold}
  ports: [{name: http, port: 8470, targetPort: http}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: taskpoold}
spec:
  serviceName: taskpoold
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: taskpoold}
  template:
    metadata:
      labels: {app.kubernetes.io/name: taskpoold}
    spec:
      terminationGracePeriodSeconds: 60 # more than shutdown_timeout and kill_grace together
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: taskpoold
          image: taskpoold:0.1.0
          envFrom: [{secretRef: {name: taskpoold}}]
          ports: [{name: http, containerPort: 8470}]
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 150}
          # Not /readyz: a restart does not mend a full disk, and would drop the results that wait in memory.
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          resources: # for the daemon and its tasks together
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/taskpoold, readOnly: true}
            - {name: store, mountPath: /var/lib/taskpoold}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: taskpoold}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: store}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
