"""The TaskRequester, which issues tasks and tells agents how they stand.

To follow one newcomer, read these in order:

- `rules/onboarding.py` decides whether it is owed a task, from facts that `facts.py` reads.
- `decisions.py` calls both whenever the agent changes, and files its place in line.
- `tasks.py` issues its task once `rules/admission.py` allows, in the words of `messages.py`.
- `seeds.verifier` then judges the answer. If the task does not pay, `rules/attempts.py` says why.

`hinter.py` sends what `rules/hints.py` says that an agent should be told.
"""
