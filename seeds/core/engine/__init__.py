"""Stores events, and decides again about the agents and tasks that they touch.

The engine imports neither service.

`ingester.py` stores what `following` has verified, and names the agents and tasks that it touches.
`loop.py` gives those to `reconciler.py`, which lets each feature decide and file a work item. The
next hops are `checks` and `publishing`, which take their work from those items, and which reach all
of this through the `Engine` in `parts.py`.
"""
