global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: anp2-seeds
    static_configs:
      # One target for each process, at its --listen address.
      - targets: ["127.0.0.1:9464"]
