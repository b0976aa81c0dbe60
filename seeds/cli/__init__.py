"""The commands of `anp2-seeds`: each module holds a command's options, work and printing.

Start at `main.py`, which imports only the module of the command that was typed, so that a command
starts quickly. `options.py` has the flags that commands share, and `printing.py` writes their rows.

A command that reports opens the mirror through `view.py`, and then asks the feature's own package,
such as `seeds.market`. A command that acts, such as `pause`, records an order on the log through
`orders.py`. `run.py` hands over to `seeds.app`, which runs the services.
"""
