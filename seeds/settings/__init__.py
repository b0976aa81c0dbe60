"""Declare the settings, and read them from flags, the environment and a TOML file.

Start at `table.py`, which declares each setting with a parser from `values.py`. `loading.py` reads
them all, and `seeds.app.identity` then turns them into the `Policy` that decisions read.
"""
