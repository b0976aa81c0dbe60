"""Find the answer in a result, however its author wrapped it and whatever else was sent with it.

Start at `find_answer` in `answer.py`, which chooses among the texts that `leaves.py` lists.
`remarks.py` tells an answer from chat, refusals and errors.
"""
