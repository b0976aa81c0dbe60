"""Decide what the Verifier does, as pure functions of the log, the policy and the time."""
