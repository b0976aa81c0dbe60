"""Signs each of our events once, stores it, and sends it within the quota until the log has it.

Start at `publisher.py`, which runs once for each key. It asks `sources.py` for the next event, when
`gate.py` and `pacer.py` allow one. The next hop is the relay, from which the event comes back
through `following` like any other.
"""
