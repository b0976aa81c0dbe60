"""One process: its wiring, tasks, signals, keys and reloads."""
