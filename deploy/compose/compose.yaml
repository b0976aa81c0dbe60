# A relay, both services, Prometheus and Grafana. docs/deployment.md has the steps.
name: anp2-seeds

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: {driver: local}  # This driver rotates its files, unlike the default.

services:
  relay:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/compose/Dockerfile
      args: {EXTRAS: "[demo]"}
    command: [anp2-relay]
    environment:
      ANP2_DB: /var/lib/anp2-seeds/relay.db
      ANP2_HOST: 0.0.0.0
      ANP2_PORT: "8000"
      # Your proxy reaches the relay from Docker's private network. Unless the relay believes its
      # X-Forwarded-For, all clients share one quota. With "*", any client could name its own.
      FORWARDED_ALLOW_IPS: 127.0.0.0/8,10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    volumes: ["relay:/var/lib/anp2-seeds"]
    ports: ["127.0.0.1:8000:8000"]

  seeds:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/compose/Dockerfile
    init: true
    mem_reservation: 640m  # The model's process takes up to 500 MB. Allow 1g if you set mem_limit.
    depends_on: [relay]  # We stop first, as our open stream keeps the relay from exiting.
    environment:
      ANP2_SEEDS_CONFIG: /etc/anp2-seeds/seeds.toml
      ANP2_SEEDS_REQUESTER_KEY_FILE: /run/secrets/requester.key
      ANP2_SEEDS_VERIFIER_KEY_FILE: /run/secrets/verifier.key
    secrets: [requester.key, verifier.key]
    volumes:
      # Mount the folder, since a mounted file keeps its old text when an editor replaces it.
      - .:/etc/anp2-seeds:ro
      - seeds:/var/lib/anp2-seeds  # This holds the state, and the model under the image's HF_HOME.
    ports: ["127.0.0.1:9464:9464"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:9464/readyz", trust_env=False).raise_for_status()
      start_period: 10m

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in deploy/compose/.env}
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/anp2-seeds.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/anp2-seeds.yaml:ro
      - ../../dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]

secrets:
  requester.key: {file: ./keys/requester.key}
  verifier.key: {file: ./keys/verifier.key}

volumes:
  relay:
  seeds:
  prometheus:
  grafana:
