"""Defines events, keys, proof of work and the body of each kind. Nothing here does I/O."""
