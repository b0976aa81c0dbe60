"""The real services among other agents and faults, for days of virtual time."""
