"""Every decision, as a pure function of the log, the policy and the time."""
