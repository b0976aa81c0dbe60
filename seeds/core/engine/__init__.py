"""Stores events and reconciles the keys that they touch. It knows neither service."""
