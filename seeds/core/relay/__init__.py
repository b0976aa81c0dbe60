"""Talks to the relay, and follows its log."""
