# As prometheus.yml, for several relays. Alerts and dashboards tell them apart by the label `relay`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: anp2-seeds
    static_configs:
      # One entry for each relay, with all of its processes. These are anp2-seeds@main and @staging.
      - targets: ["127.0.0.1:9471"]
        labels: {relay: main}
      - targets: ["127.0.0.1:9472"]
        labels: {relay: staging}
