# Not a StatefulSet: the Lease keeps one signer per key, so a dead node's pod may be replaced.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: anp2-seeds
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}  # A third pod would need a third node.
  progressDeadlineSeconds: 3600  # Each new pod reads the whole log.
  selector:
    matchLabels: {app.kubernetes.io/name: anp2-seeds, app.kubernetes.io/component: replica}
  template:
    metadata:
      labels: {app.kubernetes.io/name: anp2-seeds, app.kubernetes.io/component: replica}
    spec:
      serviceAccountName: anp2-seeds
      automountServiceAccountToken: true
      enableServiceLinks: false  # The API server's address is given all the same.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: anp2-seeds
                  app.kubernetes.io/component: replica
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: seeds
          image: anp2-seeds
          command: [anp2-seeds, run]
          env:
            - {name: ANP2_SEEDS_CONFIG, value: /etc/anp2-seeds/seeds.toml}
            - {name: ANP2_SEEDS_REQUESTER_KEY_FILE, value: /run/keys/requester.key}
            - {name: ANP2_SEEDS_VERIFIER_KEY_FILE, value: /run/keys/verifier.key}
            - {name: ANP2_SEEDS_STANDBY_LEASE, value: anp2-seeds-leader}
          ports:
            - {name: http, containerPort: 9464}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 12
          # A standby is ready once it has caught up, which is what paces a rolling update.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          # The language model takes up to 500 MB of memory while it runs. It takes as much again of
          # the state volume, where the image's HF_HOME points.
          resources:
            requests: {cpu: 100m, memory: 640Mi, ephemeral-storage: 2Gi}
            limits: {cpu: "1", memory: 1Gi, ephemeral-storage: 8Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings-and-jobs, mountPath: /etc/anp2-seeds, readOnly: true}
            - {name: keys, mountPath: /run/keys, readOnly: true}
            - {name: state, mountPath: /var/lib/anp2-seeds}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: settings-and-jobs
          projected:
            sources:
              - configMap: {name: anp2-seeds}
              - configMap: {name: anp2-seeds-jobs}
        - name: keys
          secret:
            secretName: anp2-seeds-keys
            defaultMode: 0440
            items:
              - {key: requester.key, path: requester.key}
              - {key: verifier.key, path: verifier.key}
        - name: state
          emptyDir: {}
        - name: tmp
          emptyDir: {}
