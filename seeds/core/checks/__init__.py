"""Run a capability's check on a result, in this process or in a child.

`runner.py` runs a cheap built-in check at once, and puts any other in a queue. `workers.py` works
through the queues, with a child process for each plug-in and one for the language model. A finding
is saved in the mirror. The next hop is `engine`, which has the task decided again.
"""
