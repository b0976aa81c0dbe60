"""Report on a running process through metrics, logs and HTTP endpoints."""
