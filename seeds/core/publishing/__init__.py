"""Signs each event once, stores it, and resends it within the relay's quota."""
