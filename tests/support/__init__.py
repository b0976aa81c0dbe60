"""Shared test equipment: the real relay, agents, and the services as processes."""
