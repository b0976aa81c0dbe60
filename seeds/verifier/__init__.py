"""The Verifier judges results, and announces what the ledger did with its verdicts.

To follow one verdict, read these in order:

- `rules/judging.py` decides it, in `decide_task`. That is a pure function of a task's facts.
- `facts.py` reads those facts from the mirror.
- `decisions.py` calls both when the task changes, starts its check, and files its work item.
- `verdicts.py` turns the next work item into an event, which `messages.py` words.

Whether an answer is right is decided by its capability's `check`, in `seeds/capabilities`.
"""
