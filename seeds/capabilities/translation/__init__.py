"""Make and check the tasks of `transform.text.demo`, which translates French into English.

Start at `capability`. It hands our own phrases to `phrasebook`, which rests on `grammar`, and any
other text to `meaning`, which rests on the language model and on `guards`.
"""
