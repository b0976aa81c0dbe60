"""The operator's jobs, from the file that lists them to the export of their answers.

To follow one job, read these in order:

- `file.py` reads it from the jobs file, with `workbook.py` for an .xlsx, and `loader.py` stores it
  in the tables of `index.py`.
- `assignment.py` decides which agent gets it, or why it waits, from facts that `board.py` reads.
- `offers.py` publishes the task that offers it to that agent.
- `states.py` says what became of that task, and so when the job is done. `indexer.py` applies it
  whenever the task changes. The verdict itself is the Verifier's, in `verifier/rules/judging.py`.
- `export.py` puts the job beside its answer, and saves the workbook. `cli/jobs.py` prints the same
  rows as CSV or JSON.
- `review.py` finds the answers that the operator accepts or rejects.

`states.py` and `assignment.py` are pure functions of the log, the orders and the time.
"""
