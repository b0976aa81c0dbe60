"""The wire format: events, their signatures, proof of work, and what each kind says.

Start at `events.py`, which signs and verifies an event. `reading.py` turns an event's content into
one of the classes in `bodies.py`, and `seeds.core.engine` then stores that body in the mirror.
`work.py` mines and measures proof of work.
"""
