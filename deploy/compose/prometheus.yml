# As ../prometheus/prometheus.yml, with the container's address as the target.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: anp2-seeds
    static_configs:
      - targets: ["seeds:9464"]
