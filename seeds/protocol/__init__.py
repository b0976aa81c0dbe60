"""The wire: events, keys, proof of work and the typed body of each kind. No I/O."""
