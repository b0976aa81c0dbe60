# Both services in one pod, twice: a leader and a hot standby. See docs/standby.md.
# The image and seeds.toml are set in ../kubernetes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: anp2-seeds
resources: [../kubernetes, lease.yaml, deployment.yaml, disruption-budget.yaml]
# Kept at zero, not removed: `kubectl apply` deletes nothing, and these pods heed no Lease.
replicas:
  - {name: requester, count: 0}
  - {name: verifier, count: 0}
replacements:
  - source: {kind: StatefulSet, name: requester, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Deployment}
        fieldPaths: [spec.template.spec.containers.0.image]
