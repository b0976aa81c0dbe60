"""The Verifier's decisions, as pure functions of the log, the policy and the time."""
