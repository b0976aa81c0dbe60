"""The trade between agents: what its parties are told, and what the operator sees of it.

A purchase is a task whose requester is no issuer, and a trade is a purchase that the ledger pays.
The Verifier judges a purchase like any other task, in `seeds.verifier`. If the purchase does not
pay, `notices.py` says whom to tell and in which words.

`queries.py` reads purchases and trades from the mirror, and `report.py` sums them up. The sums go
next to `cli/market.py`, which prints them, and to `app/statistics.py`, which feeds the dashboards.
"""
