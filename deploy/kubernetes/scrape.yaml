# For your Prometheus: list this under scrape_config_files, and ../prometheus/alerts.yml under
# rule_files. With fixed targets, a pod that is gone reads as down instead of vanishing.
scrape_configs:
  - job_name: anp2-seeds
    scrape_interval: 15s
    static_configs:
      - targets:
          - requester-0.anp2-seeds.anp2-seeds.svc:9464
          - verifier-0.anp2-seeds.anp2-seeds.svc:9464
