"""The Verifier's decisions, as pure functions of the log, the policy and the time.

Start at `judging.py`. It asks `entitlement.py` whether the agent that answered first may be paid,
and `buyers.py` what the payer can afford and has said. `priority.py` then gives the verdict its
place in line. The next hop is `seeds.verifier.decisions`, which saves the outcome.
"""
