"""Keeps the state folder, which holds the keys, the mirror of the log, outboxes and orders."""
