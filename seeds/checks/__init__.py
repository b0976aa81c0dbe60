"""Run a capability's check on a result, in this process or in a child."""
