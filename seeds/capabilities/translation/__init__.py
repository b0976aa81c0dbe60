"""Hold the phrases and the check of `transform.text.demo`."""
