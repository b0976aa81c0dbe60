# It has no spec, so applying it again leaves the holder alone.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: anp2-seeds-leader  # Kustomize would add a hash to the ConfigMap's name in the Role.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: anp2-seeds
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: anp2-seeds
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [anp2-seeds-leader]
    verbs: [get, update]  # `create` cannot be limited to one name
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: anp2-seeds
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: anp2-seeds}
subjects:
  - {kind: ServiceAccount, name: anp2-seeds}
