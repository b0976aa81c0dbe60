"""Follows the relay's log, and makes sure that the mirror lacks nothing.

Start at `follower.py`, which listens to the relay's live stream. Every few seconds it also runs
`sweep.py`, which fetches whatever the stream missed. Both give their events to `receiver.py`, which
verifies them. The next hop is `engine/ingester.py`.
"""
