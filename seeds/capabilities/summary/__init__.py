"""`summarize.text.simple`: its paragraphs and its check."""
