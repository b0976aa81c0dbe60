"""The wire format: events, their signatures, proof of work, and what each kind says.

`events.py` verifies an envelope, and `reading.py` turns its content into one of the `bodies.py`.
`seeds.core.engine` then stores that in the mirror.
"""
