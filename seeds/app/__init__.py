"""Puts the features together as one running process, and reports on that process.

A start goes from `serving`, which owns the signals and the endpoints, to `wiring`, which asks
`identity` for the keys, opens the state folder and builds a `node`. The node runs each part as a
task of its own. `reloader` applies changed settings, and `lease` elects one replica to publish.

`status` declares what a process reports, and which gauge carries each figure. `figures` and
`statistics` count those figures, and `problems` lists whatever needs the operator.

The next hop is `seeds.core.relay.follower`, where the log's events come in.
"""
