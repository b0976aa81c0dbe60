"""The two services, and the wiring that runs them."""
