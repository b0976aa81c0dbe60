"""Talking to the relay: following its log and publishing to it."""
