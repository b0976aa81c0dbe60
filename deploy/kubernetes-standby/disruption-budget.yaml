apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: anp2-seeds
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # An outage of the relay must not block every drain.
  selector:
    matchLabels: {app.kubernetes.io/name: anp2-seeds, app.kubernetes.io/component: replica}
