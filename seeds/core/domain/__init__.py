"""The pure types and rules that every feature shares.

Start at `ledger.py`, which works out whom the relay pays from the events in `records.py`.
A feature's rules read that with a `Snapshot` and return an `Outcome`, both in `decisions.py`.
`reasons.py` names every outcome, and `lanes.py` ranks those that publish something. The next hop is
`seeds.core.engine`, which calls the rules.
"""
