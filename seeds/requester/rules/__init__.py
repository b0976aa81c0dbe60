"""The TaskRequester's decisions, as pure functions of the log, the policy and the time.

Start at `onboarding.py`, which decides about one agent. `admission.py` then decides who goes first.
"""
