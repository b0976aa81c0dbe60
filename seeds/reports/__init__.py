"""Read-only answers for commands, routes and metrics."""
