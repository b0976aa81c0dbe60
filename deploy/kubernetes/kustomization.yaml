# The Secret anp2-seeds-keys is made by hand: see docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: anp2-seeds
resources: [namespace.yaml, service.yaml, requester.yaml, verifier.yaml]
configMapGenerator:
  - name: anp2-seeds  # Its name gets a hash of the content, so a change restarts the pods.
    files: [seeds.toml]
  - name: anp2-seeds-jobs
    files: []  # Such as [jobs.csv] or [jobs.xlsx]. Name the file in seeds.toml too.
    options: {disableNameSuffixHash: true}  # An edit reaches the running pod, and restarts none.
images:
  - name: anp2-seeds
    newName: anp2-seeds  # Set this to where you pushed the image.
    newTag: 0.4.0
