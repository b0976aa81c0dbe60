"""Fetch and run the language model, which compares the meaning of two texts.

Start at `host.py`, the child process that runs the checks with the model. It gets the model's files
from `files.py`, and loads `comparison.py`, which scores texts with the vectors that `encoder.py`
computes. Only those last two import numpy and the like, so the services never do.
"""
