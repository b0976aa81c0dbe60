"""The operator's jobs."""
