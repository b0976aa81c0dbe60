"""Find the answer in a result, however its author wrapped the answer and whatever stands beside.

Start at `answer.find_answer`, which chooses among the texts that `leaves` lists.
"""
