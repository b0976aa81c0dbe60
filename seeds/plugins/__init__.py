"""Capabilities from other packages, each in child processes of its own."""
