"""Declare the settings, and read them from flags, the environment and a TOML file.

`table.py` declares each setting with a parser from `values.py`, and `loading.py` reads them all.
`seeds.app.identity` then turns them into the `Policy` that decisions read.
"""
