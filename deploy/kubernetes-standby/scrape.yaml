# For your Prometheus, in place of ../kubernetes/scrape.yaml. The pods have no fixed names, and the
# Service lists their addresses whether they are ready or not.
scrape_configs:
  - job_name: anp2-seeds
    scrape_interval: 15s
    dns_sd_configs:
      - names: [anp2-seeds.anp2-seeds.svc.cluster.local]
        type: A
        port: 9464
