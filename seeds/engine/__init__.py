"""Storing events and reconciling the keys that they touch. It knows neither service."""
