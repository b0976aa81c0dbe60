"""The trade between agents."""
