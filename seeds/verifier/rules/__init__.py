"""The Verifier's decisions, as pure functions of the log, the policy and the time.

Start at `judging.py`. It asks `entitlement.py` whether the payee has a claim, and `buyers.py` what
the payer can afford and has said. `priority.py` then gives the verdict its place in line.
"""
