"""Electing one leader among replicas, on a Kubernetes Lease."""
