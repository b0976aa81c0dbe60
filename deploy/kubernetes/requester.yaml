apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: requester
spec:
  replicas: 1  # Only one process may sign with a key.
  serviceName: anp2-seeds
  podManagementPolicy: Parallel  # A pod with bad settings must not block the update that mends it.
  selector:
    matchLabels: {app.kubernetes.io/name: anp2-seeds, app.kubernetes.io/component: requester}
  template:
    metadata:
      labels: {app.kubernetes.io/name: anp2-seeds, app.kubernetes.io/component: requester}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # Nothing reads those variables.
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: requester
          image: anp2-seeds
          command: [anp2-seeds, requester]
          env:
            - {name: ANP2_SEEDS_CONFIG, value: /etc/anp2-seeds/seeds.toml}
            - {name: ANP2_SEEDS_REQUESTER_KEY_FILE, value: /run/keys/requester.key}
          ports:
            - {name: http, containerPort: 9464}
          # Only readiness waits for the catch-up, so no length of log gets the pod killed.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 128Mi, ephemeral-storage: 1Gi}
            limits: {cpu: "1", memory: 512Mi, ephemeral-storage: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings-and-jobs, mountPath: /etc/anp2-seeds, readOnly: true}
            - {name: key, mountPath: /run/keys, readOnly: true}
            - {name: state, mountPath: /var/lib/anp2-seeds}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings-and-jobs
          projected:
            sources:
              - configMap: {name: anp2-seeds}
              - configMap: {name: anp2-seeds-jobs}
        - name: key
          secret:
            secretName: anp2-seeds-keys
            defaultMode: 0440
            items: [{key: requester.key, path: requester.key}]
        - name: state  # It is rebuilt from the relay, so the pod can move to any node.
          emptyDir: {}
        - name: tmp
          emptyDir: {}
