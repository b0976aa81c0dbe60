"""The two services that start the economy of an ANP2 relay.

Start at `app/wiring.py`, which puts the parts together, or at `cli` for the commands. The public
Python surface is `seeds.capabilities`, for plug-ins. All else is internal.
"""

VERSION = "0.4.0"
