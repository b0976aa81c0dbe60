"""Make and check the tasks of `transform.text.demo`, which translates French into English.

Start at `capability`. It hands the French phrases that we compose, whose meaning is known, to
`phrasebook`, which rests on `grammar`. It hands any other text to `meaning`, which rests on the
language model and on `guards`.
"""
