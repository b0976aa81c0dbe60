"""Find the answer in a result, however its author wrapped it and whatever stands beside it."""
