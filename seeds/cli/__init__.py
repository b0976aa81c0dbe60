"""Parse the arguments of `anp2-seeds`, and print what its commands return."""
