"""Signing each event once, storing it, and resending it within the relay's quota."""
