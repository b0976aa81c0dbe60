"""The two services that start the economy of an ANP2 relay.

The public Python surface is `seeds.capabilities`, for plug-ins. All else is internal.
"""

VERSION = "0.4.0"
