"""Talks to the relay over HTTP, in bounded memory and time, and keeps the relay's clock.

Start at `client.py`, which has a method for each route. `connection.py` chooses the proxy and the
certificates, and `pages.py` splits an answer into events. The next hop is `following`, which
decides what to ask for and verifies what comes back.
"""
