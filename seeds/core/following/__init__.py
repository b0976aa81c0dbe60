"""Follows the relay's log, and makes sure that the mirror lacks nothing.

Start at `follower.py`, which listens to the stream and runs a `sweep` every few seconds. Both give
their events to the `receiver`, which verifies them. The next hop is `engine/ingester.py`.
"""
