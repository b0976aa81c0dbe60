apiVersion: v1
kind: Namespace
metadata:
  name: anp2-seeds
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
