"""Build the Grafana dashboards. `python -m dashboards.generate` writes their JSON."""
