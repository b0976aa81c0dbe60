"""Keeps the state folder, which holds the keys, the mirror of the log, the outboxes and the orders.

`folder.py` says where each file lives. `mirror.py` opens the mirror, whose tables are defined in
`schema.py` and have a module for each group. The next hop is `engine`, which does nearly all of
the writing. The features and the commands read.
"""
