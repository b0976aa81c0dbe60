"""Puts the features together as one running process, and reports on that process.

Start at `serving`, which owns the signals and serves `endpoints`. It calls `wiring`, which asks
`identity` for the keys, opens the state folder and builds a `node`. The node runs each component as
a concurrent task. `reloader` applies changed settings, and `folder_watch` reads the operator's
orders from the state folder. `lease` elects one replica to publish, and `kubernetes` makes its
requests to the API server.

`status` declares what a process reports, and which gauge carries each figure. `figures` and
`statistics` count those figures, and `problems` lists whatever needs the operator. `explain` says
where one agent, task or job stands, and why.

The next hop is `seeds.core.following.follower`, where the log's events come in.
"""
