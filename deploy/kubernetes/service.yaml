# Gives each pod the fixed name that scrape.yaml uses.
apiVersion: v1
kind: Service
metadata:
  name: anp2-seeds
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # Metrics matter most when a pod is not ready.
  selector: {app.kubernetes.io/name: anp2-seeds}
  ports:
    - {name: http, port: 9464, targetPort: http}
