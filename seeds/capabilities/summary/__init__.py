"""Hold the paragraphs and the check of `summarize.text.simple`."""
