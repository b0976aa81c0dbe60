"""The state folder: keys, the mirror of the log, the outboxes and operator controls."""
