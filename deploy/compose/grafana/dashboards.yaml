apiVersion: 1
providers:
  - name: anp2-seeds
    folder: ANP2 seeds
    type: file
    options:
      path: /etc/grafana/dashboards
