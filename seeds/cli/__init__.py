"""The `anp2-seeds` command."""
